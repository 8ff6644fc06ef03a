#pragma once

#include <vector>

#include "engine/component.h"

namespace millrace {

// Every sink that a native flow can name, in the order of the reference page.
const std::vector<const SinkComponent*>& SinkCatalog();

}  // namespace millrace
