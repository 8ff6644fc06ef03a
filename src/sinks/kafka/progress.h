#pragma once

// A flow's commits, as messages in partition 0 of a compacted topic that flows can share:
//
//   KEY      the head: {"format", "epoch", "sequence", "chunks", "checksum"}
//   KEY/N    chunk N, from 0, of the commit records that are kept, packed one after another
//
// A transaction writes the head together with the chunks that change, so the last committed message under each key is
// all that counts, and all that compaction must leave.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engine/destination.h"
#include "sinks/kafka/message.h"

namespace millrace::kafka {

class Progress {
 public:
  using Send = std::function<void(const Message& message)>;

  Progress(std::string topic, std::string key) : topic_(std::move(topic)), key_(std::move(key)) {}

  // To be given every committed message of the topic, in order.
  void Read(const Message& message);

  int64_t epoch() const { return epoch_; }

  // After the last Read. Throws Fault::kCorrupt if something is missing.
  Destination::History TakeHistory(uint64_t known);

  // Each sends its part of a transaction. If that does not commit, this object is of no more use.
  void Claim(int64_t epoch, const Send& send);
  void Append(const CommitRecord& record, bool replaces, uint64_t max_message, const Send& send);

 private:
  void SendHead(const Send& send) const;
  void SendChunk(uint64_t number, Message::Bytes bytes, const Send& send) const;

  std::string topic_;
  std::string key_;

  int64_t epoch_ = 0;
  uint64_t sequence_ = 0;
  uint64_t chunks_ = 0;
  uint64_t checksum_ = 0;  // Of all chunks.

  std::map<std::string, std::string, std::less<>> read_;  // Chunks, by what follows the slash.
};

}  // namespace millrace::kafka
