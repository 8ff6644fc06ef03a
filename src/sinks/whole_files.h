#pragma once

#include <memory>

#include "sinks/file.h"

namespace millrace {

// Files for each input, and rolled files. Each is drafted in an Outbox, and appears when it is whole.
std::unique_ptr<Sink> MakeWholeFiles(const FileSinkOptions& options);

}  // namespace millrace
