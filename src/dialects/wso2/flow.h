#pragma once

#include "base/stop.h"
#include "config/node.h"
#include "engine/flow.h"
#include "storage/locator.h"

namespace millrace {

bool IsXmlConfig(const ConfigFile& file);

// Translates a WSO2 file inbound endpoint, with the sequences deployed beside it. After a mistake, which goes to
// `problems`, the flow must not be run. `locator` starts at the file's folder; it and `stop` must outlive the flow.
Flow LoadWso2Endpoint(const ConfigFile& file, Locator& locator, const Stop& stop, Problems& problems);

}  // namespace millrace
