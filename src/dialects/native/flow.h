#pragma once

#include <string>
#include <vector>

#include "config/spec.h"
#include "dialects/native/tests.h"
#include "engine/flow.h"
#include "storage/locator.h"

namespace millrace {

// The top level of a native flow.
const Spec& FlowSpec();

// Translates a native flow, and touches no data. With any mistake in `problems`, the result must not be run.
Flow LoadNativeFlow(const ConfigFile& file, const std::string& folder, Locator& locator, const Stop& stop,
                    Problems& problems, std::vector<FlowTest>* tests = nullptr);

}  // namespace millrace
