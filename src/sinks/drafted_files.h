#pragma once

#include <memory>

#include "sinks/file.h"

namespace millrace {

// Every file sink that writes through an Outbox: files that appear whole, and appends that must wait for their commit.
std::unique_ptr<Sink> MakeDraftedFiles(const FileSinkOptions& options);

}  // namespace millrace
