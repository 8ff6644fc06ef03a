#pragma once

#include "engine/component.h"

namespace millrace {

const StepComponent& HttpStepComponent();

}  // namespace millrace
