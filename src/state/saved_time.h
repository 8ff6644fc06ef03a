#pragma once

#include "base/clock.h"
#include "data/value.h"

namespace millrace {

// A time in saved state is a count of nanoseconds since 1970. Null loads as that start.
inline Value SaveTime(WallTime time) { return Duration(time.time_since_epoch()).count(); }
inline WallTime LoadTime(const Value& saved) { return WallTime(Duration(saved.int64())); }

}  // namespace millrace
