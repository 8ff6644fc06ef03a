#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "engine/destination.h"
#include "engine/redo_log.h"
#include "engine/session.h"

namespace millrace {

// One destination, with the flow's sinks that write to it.
class Channel {
 public:
  // Connects, and takes over under `key`. The records after `known` are left in `history`.
  Channel(const Run& run, const std::vector<NodeId>& sinks, const std::string& key, uint64_t known);

  Destination::History history;

  const std::string& server() const { return server_; }
  bool has_rows() const { return has_rows_; }  // In the open transaction.

  std::unique_ptr<Sink> MakeSink(NodeId node);

  // Under `commit: file`: what follows may be withdrawn, and is.
  void BeginFile() { marked_ = false; }
  void Withdraw();

  void Commit(const CommitRecord& record, bool replaces);

  // The rest is for a destination that is not the authority, and so commits after the commit point.

  // Finishes the commit that the receipt promises, and keeps a redo log from now on.
  void Recover(const Value& receipt);

  // Makes the redo log of the open transaction durable, and returns its receipt.
  Value Prepare(uint64_t sequence);
  void Publish(const Value& receipt);

  const std::string& slot() const { return slot_; }

 private:
  class TargetSink;

  std::vector<Target::Refusal> Load(const std::string& sink, bool withdraws, const Packet& packet);
  Location LogFolder() const;

  const Run& run_;
  const std::string server_;
  const std::string slot_;
  std::string log_prefix_;  // Set if it keeps a log.
  std::unique_ptr<Destination> destination_;
  std::map<std::string, std::unique_ptr<Target>, std::less<>> targets_;  // By sink.
  std::optional<RedoLog> log_;
  bool has_rows_ = false;
  bool marked_ = false;
};

Error BehindTheState(const std::string& server, uint64_t has, uint64_t should_have);

}  // namespace millrace
