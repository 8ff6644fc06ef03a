#pragma once

#include "engine/component.h"

namespace millrace {

const StepComponent& SqlComponent();

}  // namespace millrace
