#pragma once

#include <vector>

#include "engine/component.h"

namespace millrace {

// Every step that a native flow can name, in the order of the reference page.
const std::vector<const StepComponent*>& StepCatalog();

}  // namespace millrace
