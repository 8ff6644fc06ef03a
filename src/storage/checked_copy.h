#pragma once

// Copies that are read back, and held against the checksum that their bytes had when they were first read.

#include <cstdint>
#include <string>

#include "storage/storage.h"

namespace millrace {

// Sends a server what `to` still lacks of the first `length` bytes of `from`, which may be growing. Checks nothing.
void CopyAhead(const Location& from, uint64_t length, const Location& to);

// Sends what `to` still lacks of `from`, and reads it back. A copy that differs is sent once more, whole; if it differs
// again it is removed, which is Fault::kUnavailable. Returns false if the server forbids reading, so nothing was
// compared.
[[nodiscard]] bool CopyChecked(const Location& from, uint64_t checksum, const Location& to);

// As MoveFile, but the file gets its name only once it is known to have the checksum there.
std::string MoveChecked(const Location& from, uint64_t checksum, const Location& to);

}  // namespace millrace
