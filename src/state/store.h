#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/packing.h"
#include "data/value.h"
#include "state/ledger.h"

namespace millrace {

class Lane;

// The version of all that a flow saves: the tables, the JSON in them, and the records that destinations keep.
inline constexpr int64_t kStateFormat = 1;

// Throws if `what` was written by a later release.
void RequireKnownFormat(int64_t version, std::string_view what);

// In a cluster each lane has slots of its own, but for those whose names start with this.
inline constexpr char kSharedSlot = '*';

// One key of one step's memory.
struct StepChange {
  std::string node;
  int64_t file = 0;  // The ledger id of the file that it lasts for, or 0 if it lasts for the flow.
  std::string key;
  std::optional<std::string> value;  // Nothing erases the key.
};

// Why a file in the source has not been read, for `status`.
struct Notice {
  std::string name;
  bool ignored = false;  // If not, it is waiting.
  std::string why;

  bool operator==(const Notice&) const = default;
};

// The notice of a file that is ready, and has only to wait for its turn.
inline constexpr std::string_view kQueued = "it is in the queue";

// Everything that one commit changes. It is applied whole or not at all.
struct Commit {
  std::vector<LedgerEntry> files;  // A file that is no longer running loses its step state.
  std::vector<StepChange> steps;
  std::vector<std::pair<std::string, Value>> slots;  // Named values, such as each output's receipt.
  std::optional<std::vector<Notice>> notices;        // Replaces them all. A file that is in `files` leaves the queue.
  std::vector<int64_t> forgotten;                    // Ledger entries to drop.
  bool replaces_all = false;

  bool empty() const { return files.empty() && steps.empty() && slots.empty() && !notices && forgotten.empty(); }

  // Without the notices and the forgotten.
  void PackInto(Packer& out) const;
  static Commit Unpack(Unpacker& in);
};

// What one flow remembers. Thread-safe.
class StateStore {
 public:
  virtual ~StateStore() = default;

  // Durable when it returns. After an Error the commit may or may not have happened: recover, do not retry.
  virtual void Apply(const Commit& commit) = 0;

  // A commit that would make any store like this one. Not in a cluster.
  virtual Commit Snapshot() = 0;

  virtual Lane* lane() { return nullptr; }  // That it is the state of, in a cluster.

  // Made up when it is first asked for, so that two flows, or two lives of one, never share it.
  virtual std::string Token() = 0;

  // For recovery. Ids that no commit has used may be given again, as they would be after a crash.
  virtual void ReuseFileIds() {}

  virtual Value Slot(const std::string& name) = 0;  // Null if it was never set.

  virtual int64_t NewFileId() = 0;                   // Higher than any before.
  virtual std::vector<LedgerEntry> Unsettled() = 0;  // In this lane: running, or still to be put away.
  virtual std::optional<LedgerEntry> Latest(const std::string& name, int64_t before_id = INT64_MAX) = 0;
  virtual std::optional<LedgerEntry> File(int64_t id) = 0;
  virtual void ForEachFile(const std::function<void(const LedgerEntry&)>& visit) = 0;  // Oldest first.

  // Visits the files before that id which pass `filter`, newest first, for as long as `visit` returns true.
  using FileFilter = std::function<bool(std::string_view name, FileStatus status)>;
  virtual void Search(const FileFilter& filter, int64_t before_id,
                      const std::function<bool(const LedgerEntry&)>& visit) = 0;

  virtual void ForEachStepEntry(const std::string& node, int64_t file,
                                const std::function<void(std::string_view key, std::string_view value)>& visit) = 0;

  virtual std::vector<Notice> Notices() = 0;
};

}  // namespace millrace
