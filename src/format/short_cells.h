#pragma once

// Gives its type to each of kGroup cells that fits one word and needs no other change. Each function returns a bit for
// every cell that it has left as it was; see row_groups.h.

#include <cstdint>

#include "data/cell.h"

namespace millrace {

uint64_t TakeShortIntegers(Cell* cells);

// With a point for their mark. A doubted one is left if three digits follow it.
uint64_t TakeShortNumbers(Cell* cells, bool doubts_point);

// True and false, in any letter case.
uint64_t TakeBooleans(Cell* cells);

}  // namespace millrace
