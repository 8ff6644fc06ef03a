#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/batch.h"
#include "format/read_options.h"

namespace millrace {

// How typed cells are spelled.
struct Spelling {
  char decimal_mark = '.';
  bool is_mark_stated = false;  // So that the other mark in 1,234 surely separates thousands.
  // Only true and false are booleans, numbers are read and printed as BigDecimal's are, and a blank cell stays text.
  bool java = false;
  DateOrder date_order{};
  std::vector<std::string> nulls;  // In a column of any type, with or without spaces around them.
  bool doubts_point = false;       // The file may come from where 1.234 is a whole number.
};

// What `options` state. A decimal mark that they leave open is a point.
Spelling SpellingOf(const ReadOptions& options);

// Gives the text cells of `rows` their type, and adds to `failed` the rows of those that stay text because they will
// not convert. Absent and null cells stay so. A cell that is already spelled as in JSON keeps its text where it is.
//
// A date becomes the text 2025-03-04. A timestamp becomes 2025-03-04T09:30:00 and its fraction, digit for digit; one
// with an offset is moved to UTC and ends in Z.
void ConvertColumn(ColumnType type, const Spelling& spelling, Cell* cells, std::span<const Row> rows, Arena& arena,
                   std::vector<Row>& failed);

// The same for one cell. False if it will not convert.
bool ConvertCell(ColumnType type, const Spelling& spelling, Cell& cell, Arena& arena);

// The decimal mark of a number that can be read with only one of the two. 1,5 and 1.234,5 have one; 1,234 does not.
std::optional<char> DecimalMarkOf(std::string_view text);

// Whether some tools write this for no value: NULL, \N, n/a and the like.
bool MayMeanNull(std::string_view text);

// Why a cell failed, and what to try.
std::string ExplainFailure(ColumnType type, const Spelling& spelling, std::string_view text);

}  // namespace millrace
