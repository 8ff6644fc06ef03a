#pragma once

#include "engine/component.h"

namespace millrace {

const SinkComponent& HttpSinkComponent();

}  // namespace millrace
