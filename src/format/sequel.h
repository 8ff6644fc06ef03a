#pragma once

// A writer does not know that its file has been rotated. It writes no second header, and unless it appends, it goes on
// at its old offset in a truncated file, which leaves a hole of NUL bytes at the top.

#include <string>

#include "format/reader.h"

namespace millrace {

// Where to read a followed file that has given no record yet: from `from`, or from the end of a hole there. At the top,
// `from` has the context of the file that had this name before, if any. It is kept only for a table that goes on.
Position FindSequelStart(const ReadOptions& options, const std::string& name, ByteSource& source, Position from);

}  // namespace millrace
