#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace millrace {

// "250ms", "1.5s", "1h30m". The units are ms, s, m, h and d; only zero may go without one.
std::optional<Duration> ParseDuration(std::string_view text);

// "512", "64KiB", "1.5 GB", in any letter case. KB is 1000 bytes and KiB is 1024.
std::optional<uint64_t> ParseSize(std::string_view text);

// Rounded, for people.
std::string FormatDuration(Duration duration);
std::string FormatSize(uint64_t bytes);

}  // namespace millrace
