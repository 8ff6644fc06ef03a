#pragma once

// Appending lines to a file that may hold some already.

#include <cstdint>
#include <string>

#include "base/error.h"
#include "format/packing/codec.h"
#include "storage/storage.h"

namespace millrace {

// Without a byte-order mark or its line end. Empty if the file is.
std::string FirstLineOf(const Location& file, std::optional<Codec> compression);

// What must come before our first record in a file of `size` bytes: the header if it is empty, and a line end if it
// lacks one. Throws OtherHeader if it starts with another, and Fault::kCorrupt for UTF-16.
//
// To see how a compressed file ends, all of it must be unpacked. An empty stream at its end saves that: it is our mark
// that a whole line comes before.
std::string PreambleFor(const Location& file, uint64_t size, const std::string& header,
                        std::optional<Codec> compression);

Error OtherHeader(const Location& file, const std::string& header);

}  // namespace millrace
