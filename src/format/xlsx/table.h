#pragma once

// Finds the table in a workbook that a flow reads. Where there is no telling, these throw Fault::kBadFile with the
// option that settles it. They add to `notes` what the user should know.

#include <cstdint>
#include <span>
#include <string>

#include "data/value.h"
#include "format/read_options.h"
#include "format/table_notes.h"
#include "format/xlsx/workbook.h"

namespace millrace {

// `name` is as in ReadOptions::sheet.
const Workbook::Sheet& FindSheet(const Workbook& book, const std::string& name, TableNotes& notes);

struct SheetTable {
  uint64_t first_row = 1;  // Below the header.
  Value saved;             // For a checkpoint and a SheetLayout. Null if the sheet is empty.
};

// Titles are told from the header by the rules for CSV.
SheetTable FindTable(const Workbook& book, const Workbook::Sheet& sheet, const ReadOptions& options, TableNotes& notes);

// Whether it holds nothing but spaces.
bool IsBlankRow(std::span<const SheetCell> cells);

// With commas, and without a line end.
std::string AsCsvLine(std::span<const std::string> cells);

}  // namespace millrace
