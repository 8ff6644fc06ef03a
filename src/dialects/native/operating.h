#pragma once

#include "config/spec.h"
#include "engine/flow.h"

namespace millrace {

const Spec& ExpectSpec();

// Reads `expect` and `history` from the top level of a flow.
void ReadOperatingOptions(const Settings& settings, Flow& flow);

}  // namespace millrace
