#pragma once

// Times as servers write them: in UTC, to the second. The patterns are those of strftime.

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace millrace {

// What follows the pattern, such as a fraction of a second, is dropped. A time that WallTime cannot hold is clamped.
std::optional<WallTime> ParseUtc(std::string_view text, const char* pattern);

std::string FormatUtc(WallTime time, const char* pattern);

}  // namespace millrace
