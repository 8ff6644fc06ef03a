#pragma once

// Between the reader of a sheet and its parser, a row is a JSON array of its cells' own values, from column A. That is
// also what a reject holds, so a replay can give it other types. A cell that could not be read is {"unreadable": WHY}.

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "data/value.h"
#include "format/csv_layout.h"
#include "format/read_options.h"

namespace millrace {

inline constexpr std::string_view kUnreadableKey = "unreadable";

// The columns of the table in a sheet. Their names and types go by the rules for CSV.
struct SheetLayout final : Layout {
  // `saved` is what FindTable made. Adds to `notes` and throws as CsvLayout does.
  SheetLayout(const ReadOptions& options, const Value& saved, TableNotes& notes);

  std::string sheet;
  size_t left;  // The table's first column.
  CsvLayout table;
  std::vector<bool> is_typed;  // By column. If not, a cell keeps the type that the sheet gave it.
};

}  // namespace millrace
