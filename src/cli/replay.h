#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/flow_state.h"

namespace millrace {

struct ReplayReport {
  uint64_t delivered = 0;
  uint64_t filtered = 0;
  uint64_t rejected = 0;
  uint64_t spent = 0;               // Left out, because an earlier replay took them.
  std::string kept_in;              // The URI of the file with those that still fail, if any do.
  std::vector<std::string> errors;  // Why some could not be sent at all. The reject file is then as it was.
  bool cut_short = false;           // What was asked for stands, and the next run of the flow finishes it.
};

// Sends the records of a reject file, given as a path, a URI or a name in the reject folder, through the flow again. If
// the flow is running, in this process or another, it hands them over and waits. If not, it runs the flow for them
// alone. Any thread may call it; calls for one flow take turns. Throws Fault::kUsage if the file cannot be replayed.
ReplayReport ReplayRejects(const Flow& flow, const FlowState& state, const std::string& rejects, size_t threads,
                           const Stop& stop);

}  // namespace millrace
