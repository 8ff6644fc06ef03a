#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/stop.h"
#include "config/node.h"
#include "dialects/flume/options.h"
#include "engine/flow.h"
#include "storage/locator.h"

namespace millrace {

struct FlumeAgent {
  // One for each source. Where two share a sink, each has its own instance of it, and so its own commits: a server that
  // is down holds up only the sources that need it.
  std::vector<Flow> flows;
  std::map<std::string, std::string> state_folders;  // By flow, where the agent names one.

  std::function<Value()> metrics;  // What Flume serves at /metrics. Thread-safe.
};

bool IsFlumeConfig(const ConfigFile& file);

// After a mistake, which goes to `problems`, the flows must not be run. `locator` starts at the file's folder; it and
// `stop` must outlive the flows.
FlumeAgent LoadFlumeAgent(const ConfigFile& file, const FlumeOptions& options, Locator& locator, const Stop& stop,
                          Problems& problems);

}  // namespace millrace
