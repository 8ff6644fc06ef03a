#pragma once

#include "base/buffer.h"
#include "data/cell.h"

namespace millrace {

// JavaScript turns 120.50 into 120.5. Returns `after`, with the digits of `before` for every fraction that is still in
// its place with its value.
Cell RestoreDigits(Cell before, Cell after, Arena& arena);

}  // namespace millrace
