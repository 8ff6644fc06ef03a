#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/flow.h"
#include "state/store.h"

namespace millrace::web {

// What is still to come for a flow.
struct Outlook {
  struct Expected {
    std::string name;
    std::optional<WallTime> missed;  // The last time by which it was due, if it has not come.
  };

  uint64_t waiting_files = 0;
  uint64_t waiting_bytes = 0;
  std::optional<WallTime> waiting_since;  // Of the one that has waited longest.
  std::vector<Expected> expected;
};

// Looks at a flow's source and ledger from outside, so that it sees a backlog grow while the flow itself is stuck.
class Lookout {
 public:
  explicit Lookout(const Flow& flow) : flow_(flow) {}

  // Lists the source. `store` is null before the first run.
  void LookAtBacklog(StateStore* store, Outlook& outlook);

  // Logs an error for each file that is newly overdue.
  void LookForExpected(StateStore* store, Outlook& outlook) const;

 private:
  const Flow& flow_;
  std::unordered_map<std::string, WallTime> since_;  // Of the waiting files.
  WallTime looked_;
};

}  // namespace millrace::web
