#pragma once

#include <vector>

#include "base/stop.h"
#include "config/node.h"
#include "engine/flow.h"
#include "storage/locator.h"

namespace millrace {

// Whether it is YAML with `pipelines` at its top level.
bool IsConduitConfig(const ConfigFile& file);

// Translates each pipeline that is not stopped to a flow, or to one for each kind of source that it has. After a
// mistake, which goes to `problems`, they must not be run. `locator` starts at the file's folder; it and `stop` must
// outlive the flows.
std::vector<Flow> LoadConduitPipelines(const ConfigFile& file, Locator& locator, const Stop& stop, Problems& problems);

}  // namespace millrace
