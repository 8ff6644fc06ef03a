#pragma once

// Inputs and outputs that can only be gone through once.

#include <string>

#include "base/stop.h"
#include "storage/descriptor.h"
#include "storage/storage.h"

namespace millrace {

// Whether `path` is "-", a pipe, a device or a name for an open descriptor.
bool IsStream(const std::string& path);

// Opens one for writing, or empties a file to stand in for one. "-" is standard output.
Descriptor OpenStream(const std::string& path);

// Shows a stream as a file called `name`, which can only be examined and read. "-" is standard input.
Location StreamAsFile(const std::string& path, const std::string& name, const Stop& stop);

// The same for bytes in memory.
Location BytesAsFile(std::string bytes, const std::string& name);

}  // namespace millrace
