#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/value.h"
#include "state/ledger.h"

namespace millrace {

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

  bool empty() const { return files.empty() && steps.empty() && slots.empty() && !notices && forgotten.empty(); }
};

// What one flow remembers. Thread-safe.
class StateStore {
 public:
  virtual ~StateStore() = default;

  // Durable when it returns. After an Error the commit may or may not have happened: recover, do not retry.
  virtual void Apply(const Commit& commit) = 0;

  // Made up when the state was created, so that two flows, or two lives of one, never share it.
  virtual std::string Token() = 0;

  virtual Value Slot(const std::string& name) = 0;  // Null if it was never set.

  virtual int64_t LastFileId() = 0;                  // An id is never used twice.
  virtual std::vector<LedgerEntry> Unsettled() = 0;  // Running, or still to be put away.
  virtual std::optional<LedgerEntry> Latest(const std::string& name, int64_t before_id = INT64_MAX) = 0;
  virtual void ForEachFile(const std::function<void(const LedgerEntry&)>& visit) = 0;  // Oldest first.

  virtual void ForEachStepEntry(const std::string& node, int64_t file,
                                const std::function<void(std::string_view key, std::string_view value)>& visit) = 0;

  virtual std::vector<Notice> Notices() = 0;
};

}  // namespace millrace
