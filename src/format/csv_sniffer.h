#pragma once

#include <cstddef>
#include <string_view>

#include "format/csv_row.h"
#include "format/read_options.h"
#include "format/table_notes.h"
#include "format/table_sample.h"

namespace millrace {

// Always this much of a file is looked at, so that what is found does not depend on how it was read.
inline constexpr size_t kCsvSampleSize = 64 << 10;

struct CsvFindings {
  CsvDialect dialect;
  size_t start = 0;  // Of the header, or of the first row if there is none.
  size_t width = 0;  // The cells in a row. 0 for as many as the row at `start` has.
  FoundMark mark;
};

// Works out from the top of a file what `options` leave open, and adds to `notes` what the user should know. Where the
// file can be read in two ways, it throws Fault::kBadFile with the option that settles it.
CsvFindings SniffCsv(std::string_view sample, bool is_whole_file, const ReadOptions& options, TableNotes& notes);

// Whether its first value is a word such as "Total", and the others are figures.
bool IsRowOfTotals(std::string_view row, const CsvDialect& dialect);
void WarnIfRowOfTotals(std::string_view file, std::string_view last_row, const CsvDialect& dialect);

}  // namespace millrace
