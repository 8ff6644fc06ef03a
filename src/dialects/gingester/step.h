#pragma once

#include "engine/component.h"

namespace millrace {

// The `gingester` step of native flows, which runs a circuit for each record.
const StepComponent& GingesterComponent();

}  // namespace millrace
