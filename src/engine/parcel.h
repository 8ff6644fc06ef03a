#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/flow.h"
#include "engine/lineage.h"
#include "state/store.h"

namespace millrace {

struct Replay;

// The stored bytes behind one block of a compressed or encrypted file. See Unwrapped.
struct StoredSpan {
  Position PositionAfter(const Block& block) const;

  std::string bytes;
  uint64_t end = 0;
  std::shared_ptr<const std::string> restart_json;
};

// An input file between its first parcel and its last.
struct OpenFile {
  FileScope scope;
  Location location;
  LedgerEntry entry;  // Belongs to delivery once the first parcel has left the feed.
  std::string head;   // The first and the last Fingerprint::kWindow bytes before the entry's position.
  std::string tail;

  std::optional<LedgerEntry> predecessor;  // The last file of this name.
  bool superseded = false;                 // It was replaced or forgotten, and is opened only to be closed.
  uint64_t rejected_before = 0;            // In the earlier stretches of a followed file.

  std::shared_ptr<const Replay> replay;  // If it is one.
  uint64_t unreadable = 0;               // Records so far that did not parse, counted in turn ahead of the steps.

  std::shared_ptr<OpenFile> archive;         // That it is a member of.
  std::atomic<uint64_t> failed_members = 0;  // If it is one.
  bool is_secret = false;  // It came encrypted, so its context must be sealed on the way to the ledger.

  // The parcel in which a worker found the file broken. Those after it were read for nothing.
  std::atomic<uint64_t> broken_in = UINT64_MAX;

  // Fills `head` and `tail` from the file, and returns whether they are what the fingerprint says.
  bool ReadEnds();

  // Moves the position and the fingerprint past a block.
  void Advance(const Block& block, bool sums_all, const std::optional<StoredSpan>& stored = {});
};

// One block of input with everything that is made from it, on its way from the feed to delivery. One thread has it at
// a time. Parcels are reused, so that nothing is allocated in the steady state.
class Parcel {
 public:
  struct Shipment {
    NodeId sink = 0;
    Packet packet;
  };

  uint64_t sequence = 0;
  std::shared_ptr<OpenFile> file;  // Null in a parcel that is only a barrier.
  bool first = false;              // Of its file in this run. The last is the one whose block is.
  bool barrier = false;            // A commit follows it.
  bool closing = false;            // The run ends with it.

  bool keeps_turns = false;  // Until delivery has judged its file. See Walker::RunHooks.

  std::shared_ptr<OpenFile> archive;  // In place of a file: one whose members have all gone before.

  Block block;
  std::optional<StoredSpan> stored;
  std::vector<TracedRecord> recalled;  // In a replay: the records of the block, as their rejects had them.
  Value control;                       // What they add to the file's control total.
  Arena arena;
  Lineage lineage;
  std::vector<std::vector<Batch*>> waiting;  // For each ordered step.
  std::vector<Reject> rejects;
  std::vector<StepChange> step_changes;

  // Whether it has a file that was not broken before it.
  bool counts() const { return file && sequence <= file->broken_in; }

  Batch& NewBatch();
  Packet& NewPacket(NodeId sink, Batch& batch);
  size_t shipment_count() const { return shipments_used_; }
  Shipment& shipment(size_t index) { return shipments_[index]; }

  // Rejects the records behind a row.
  void Refuse(const Batch& batch, Row row, Reject reject);

  // As in Outlet. The step's name must outlive the parcel.
  void Split(Batch& batch, const std::string& step);

  // Fails the file here, as if it ended before this block.
  void Break(const Error& error);

  void Clear();

 private:
  void DropResults();
  void DropDelivered(const Batch& batch, Row begin, const std::string& step, std::span<char> is_owed);

  std::deque<Batch> batches_;
  size_t batches_used_ = 0;
  std::deque<Shipment> shipments_;
  size_t shipments_used_ = 0;
};

}  // namespace millrace
