#pragma once

#include "config/spec.h"
#include "engine/flow.h"

namespace millrace {

const Spec& TrailerSpec();

// The ending of the name of a file's checksum, from `source.sha256`. Empty if there is none.
std::string SidecarEnding(const Settings& source);

// Gives the flow the checks that its top level and its source ask for. Its read options have been set.
void ReadChecks(const Settings& settings, Flow& flow);

}  // namespace millrace
