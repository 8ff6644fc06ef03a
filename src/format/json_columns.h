#pragma once

#include <cstddef>
#include <span>

#include "data/batch.h"
#include "format/block.h"
#include "format/json_keys.h"

namespace millrace {

// Reads these records of the block, which are valid UTF-8, into the columns of `keys`. Returns how many it has read.
// It stops at one that is not a valid JSON object, or that `keys` has no room for.
size_t ReadJsonColumns(const Block& block, std::span<const Row> rows, KeyGraph& keys);

}  // namespace millrace
