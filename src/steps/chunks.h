#pragma once

// The option `chunk` of the steps and sinks that work on several records at a time. A chunk is what is left of the
// input records 1 to N, N+1 to 2N and so on. It needs no state, and is the same whatever the size of a batch, the
// number of workers or the place of a crash.

#include <cstddef>
#include <span>
#include <vector>

#include "config/spec.h"
#include "data/batch.h"
#include "expr/context.h"

namespace millrace {

// Zero if the option is left out.
size_t ReadChunkSize(const Settings& settings);

// Cuts the selection into chunks of at most `size` rows; with zero, into single rows. The flow must be paced with
// `size` as its batch_multiple.
std::vector<std::span<const Row>> SplitIntoChunks(const Batch& batch, const RecordContext& context, size_t size);

}  // namespace millrace
