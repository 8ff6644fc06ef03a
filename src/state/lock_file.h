#pragma once

#include <string>

#include "storage/descriptor.h"

namespace millrace {

// Locks a local file, made if need be, for as long as the descriptor is open. It is empty if another holds the lock.
// The kernel lets go however the process ends, and never while the process is only paused.
Descriptor TryLock(const std::string& path);

}  // namespace millrace
