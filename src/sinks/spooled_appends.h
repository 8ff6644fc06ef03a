#pragma once

#include <memory>

#include "sinks/file.h"

namespace millrace {

// Appends that wait in an Outbox for their commit: to a remote file, to one whose name changes, or under
// `commit: file`. Many inputs can share one draft.
std::unique_ptr<Sink> MakeSpooledAppends(const FileSinkOptions& options);

}  // namespace millrace
