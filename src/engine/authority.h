#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "engine/channel.h"

namespace millrace {

// Decides whether a commit has happened. Without a sink that has transactions of its own, the state store does.
//
// Otherwise it is the destination of the first such sink, which stores the whole commit with its rows. The state store
// follows, and is brought up to date from there after a crash. On a single node the destination keeps a snapshot and
// every commit since, so that even a lost store is rebuilt. Any further destination commits afterwards, or does so on
// recovery from a redo log.
class Authority {
 public:
  // Takes every destination over, and finishes the last commit. Comes before anything else reads the store.
  explicit Authority(const Run& run);

  bool has_destinations() const { return !channels_.empty(); }
  std::unique_ptr<Sink> MakeSink(NodeId node) { return channel_of_.at(node)->MakeSink(node); }

  // For delivery, which must be at rest during Decide if there are destinations.
  void BeginFile();
  void Withdraw();

  void Decide(Commit commit);

  // For a change of the state that no rows depend on. Thread-safe.
  void Apply(const Commit& commit);

  // To be added to a change that is made while the flow is stopped.
  static void NoteOfflineChange(Commit& commit);

 private:
  std::string Key() const;
  void CatchUp(Channel& channel);
  void Decide(Channel& channel, Commit& commit);

  const Run& run_;
  StateStore& store_;
  std::vector<std::unique_ptr<Channel>> channels_;  // The first is the authority.
  std::map<NodeId, Channel*> channel_of_;

  std::string key_;
  uint64_t sequence_ = 0;
  uint64_t allowance_ = 0;  // Bytes of records that may follow before the next snapshot.

  std::mutex mutex_;
  Packer unrecorded_;  // What Apply has changed since the last record.
};

}  // namespace millrace
