#pragma once

#include <memory>

#include "engine/sink.h"
#include "format/packing/codec.h"

namespace millrace {

// Appends to a local file in place. The receipt holds its length and a checksum of its tail; recovery cuts off
// whatever a crashed run wrote after that.
std::unique_ptr<Sink> MakeAppendedFile(Location file, const WriteOptions& write, std::optional<Codec> compression);

}  // namespace millrace
