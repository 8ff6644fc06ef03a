#pragma once

#include "engine/component.h"

namespace millrace {

const SinkComponent& PostgresSinkComponent();

}  // namespace millrace
