#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/batch.h"
#include "format/writer.h"

namespace millrace {

struct CsvDialect;

// The CSV halves of EncodeHeader and Encode.
std::string EncodeCsvHeader(const std::vector<std::string>& columns, const WriteOptions& options);
void EncodeCsv(const Batch& batch, const std::vector<std::string>& columns, const WriteOptions& options, Encoded& out,
               std::vector<RowError>& refused);

// Appends one row in any dialect, with quotes only where they are needed. Throws Fault::kBadRecord, having appended
// nothing, if they are and it has none.
void AppendCsvRow(std::span<const std::string> cells, const CsvDialect& dialect, std::string& out);

}  // namespace millrace
