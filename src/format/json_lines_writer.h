#pragma once

#include "data/batch.h"
#include "format/writer.h"

namespace millrace {

// Appends the selected records as canonical JSON, a line each.
void EncodeJsonLines(const Batch& batch, Encoded& out);

}  // namespace millrace
