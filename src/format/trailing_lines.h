#pragma once

#include <memory>

#include "data/value.h"
#include "format/read_options.h"
#include "format/splitter.h"

namespace millrace {

// For a format that is made of lines: keeps the last options.skip_last_lines of a file from `splitter`, and leaves them
// in the last block's `trailer`. `splitter` must save an object, or null at the start of a line.
std::unique_ptr<Splitter> SkippingLastLines(std::unique_ptr<Splitter> splitter, const ReadOptions& options,
                                            const Value& saved);

}  // namespace millrace
