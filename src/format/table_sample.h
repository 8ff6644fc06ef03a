#pragma once

// The first rows of a CSV file or a sheet, from which its header and its decimal mark are worked out.

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "format/column_type.h"
#include "format/read_options.h"
#include "format/table_notes.h"

namespace millrace {

inline constexpr size_t kMostSampleRows = 64;

struct SampleCell {
  std::string_view text;  // Without the spaces around it.
  bool quoted = false;
  bool follows_space = false;  // Never the first of a row.
};

// It is not empty, and owns no text.
struct SampleRow {
  SampleRow(std::string_view first_line, std::vector<SampleCell> row_cells, bool is_after_empty_row);

  size_t width() const { return cells.size(); }

  std::string_view line;          // In CSV.
  std::vector<SampleCell> cells;  // None if its quotes are damaged.
  size_t filled = 0;              // Cells that are not blank.
  size_t extent = 0;              // Up to the last of those.
  bool follows_empty_row;
};

using SampleRows = std::span<const SampleRow>;

// The width of most rows that have `least_filled` values or more. Of equals, the first to get there.
size_t UsualWidth(SampleRows rows, size_t least_filled);

size_t CountOfWidth(SampleRows rows, size_t width);

// Whether it is a number, a date or a time.
bool IsFigure(std::string_view cell);

// The column that a rule applies to. Past the end of the row if there is none.
size_t ColumnOf(const TypeRule& rule, const SampleRow& header);

// What the numbers of a table show of their decimal mark.
struct FoundMark {
  // What `options` state, with this for a mark that they leave open.
  Spelling SpellingWith(const ReadOptions& options) const;

  bool is_comma = false;
  bool doubts_point = false;  // As in Spelling.
};

// Goes by the values in `number` columns that can be read in only one way. `table` starts with its header, if it has
// one. `comma_is_likely` counts only if there is no such value.
FoundMark FindDecimalMark(SampleRows table, bool comma_is_likely, const ReadOptions& options, TableNotes& notes);

}  // namespace millrace
