#pragma once

#include <chrono>

namespace millrace {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::steady_clock::time_point;   // For intervals and deadlines.
using WallTime = std::chrono::system_clock::time_point;  // For file times, schedules and what people read.

inline Instant Now() { return std::chrono::steady_clock::now(); }
inline WallTime WallNow() { return std::chrono::system_clock::now(); }
inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace millrace
