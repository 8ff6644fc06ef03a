#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/sink.h"
#include "format/packing/codec.h"

namespace millrace {

// Opens `path` with OpenStream, and writes records as they come. A write that fails is Fault::kCorrupt.
std::unique_ptr<Sink> MakeStreamSink(const std::string& path, const WriteOptions& write,
                                     std::optional<Codec> compression);

}  // namespace millrace
