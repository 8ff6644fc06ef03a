#pragma once

#include <string>
#include <vector>

#include "data/batch.h"
#include "format/writer.h"

namespace millrace {

// The CSV halves of EncodeHeader and Encode.
std::string EncodeCsvHeader(const std::vector<std::string>& columns, const WriteOptions& options);
void EncodeCsv(const Batch& batch, const std::vector<std::string>& columns, const WriteOptions& options, Encoded& out,
               std::vector<RowError>& refused);

}  // namespace millrace
