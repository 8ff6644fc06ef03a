#pragma once

// What a sink implements if it has transactions of its own, as a database does. See Authority for the protocol.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/sink.h"

namespace millrace {

// A table or a topic: one sink's part of a destination.
class Target {
 public:
  struct Refusal {
    size_t index = 0;  // In `rows.ends`.
    std::string reason;
  };

  virtual ~Target() = default;

  // Its encoders fill a packet's `encoded`, `columns` and `refused`, and send nothing.
  virtual std::unique_ptr<Encoder> MakeEncoder() = 0;

  // Adds rows to the destination's transaction, opening one if need be, and returns those that it turned away, in
  // order. The rows may have been encoded by an earlier run or on another node.
  virtual std::vector<Refusal> Load(const std::vector<std::string>& columns, const Encoded& rows) = 0;
};

// What the engine stores in a destination with each commit.
struct CommitRecord {
  uint64_t sequence = 0;  // Rises from 1, with gaps.
  std::string bytes;      // Any number, of any kind.
};

// One connection with one transaction at a time, shared by every sink of a flow that names the same server. Calls to it
// and to its targets come one at a time. After any Error all are destroyed, which must abandon the open transaction.
class Destination {
 public:
  struct History {
    uint64_t last = 0;                  // The sequence of the last commit under the key.
    std::vector<CommitRecord> records;  // Those that are kept and come after `known`, oldest first.
  };

  virtual ~Destination() = default;

  // Comes first. Becomes the only one that can commit under `key`, which is made of letters, digits and dashes, and
  // settles the previous owner's open transaction one way or the other, even if that owner is paused.
  //
  // In a cluster `epoch` is the owner's, and a higher one in the destination is Fault::kInterrupted. Otherwise it is 0,
  // and stands for one more than the destination has.
  virtual History TakeOver(const std::string& key, int64_t epoch, uint64_t known) = 0;

  // Only if a sink's plan has `withdraws`. Takes back what was loaded since the last mark, which no commit has
  // followed.
  virtual void Mark() {}
  virtual void RollBackToMark() {}

  // Comes before a commit elsewhere counts on the rows. Returns once none that Load took can be refused any more.
  virtual void Settle() {}

  // Commits the rows, if any, and the record together. With `replaces`, the earlier records may be dropped. Throws
  // Fault::kFenced if another has taken over. After any other Error, the next TakeOver tells whether it happened.
  virtual void Commit(const CommitRecord& record, bool replaces) = 0;
};

}  // namespace millrace
