#pragma once

namespace millrace {

// Holds the reason while a flow waits to start again after an outage. A cluster has none, as its nodes pause singly.
inline constexpr const char* kPauseSlot = "pause";

}  // namespace millrace
