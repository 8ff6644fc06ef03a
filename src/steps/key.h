#pragma once

// Cells as bytes: to tell records apart, and to save them.

#include <span>
#include <string>
#include <string_view>

#include "data/batch.h"

namespace millrace {

// Replaces `key` with bytes that are the same for two rows when their values are. A file gives the same keys whether or
// not its columns are typed: 7, 7.0 and "7" are one value, and so are null and blank text. Returns false if all are
// null.
bool MakeKey(std::span<const Batch::Column> columns, Row row, std::string& key);

// Appends a cell exactly. Its text needs no padding.
void Pack(Cell cell, std::string& packed);

// Takes the first cell off `packed`, as a view of it. Throws Fault::kCorrupt if there is none.
Cell Unpack(std::string_view& packed);

}  // namespace millrace
