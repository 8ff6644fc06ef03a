#pragma once

// Values as Java gives them, for the dialects whose originals run on it.

#include <cstdint>
#include <string>

#include "base/clock.h"

namespace millrace {

// As Double.toString does, or Float.toString: 12.0, 1.0E7.
std::string JavaDouble(double number, bool single_precision = false);

int64_t EpochMillis(WallTime time = WallNow());

std::string RandomUuid();

}  // namespace millrace
