#pragma once

#include "engine/component.h"

namespace millrace {

const StepComponent& JsComponent();

}  // namespace millrace
