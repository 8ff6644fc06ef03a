#pragma once

#include "engine/component.h"

namespace millrace {

const StepComponent& GroupComponent();

}  // namespace millrace
