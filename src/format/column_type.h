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
};

// Gives the text cells of `rows` their type, and adds to `failed` the rows of those that stay text because they will
// not convert. Absent cells stay absent. A cell that is already spelled as in JSON keeps its text where it is.
void ConvertColumn(ColumnType type, Spelling spelling, Cell* cells, std::span<const Row> rows, Arena& arena,
                   std::vector<Row>& failed);

// The decimal mark of a number that can be read with only one of the two. 1,5 and 1.234,5 have one; 1,234 does not.
std::optional<char> DecimalMarkOf(std::string_view text);

// Why a cell failed, and what to try.
std::string ExplainFailure(ColumnType type, Spelling spelling, std::string_view text);

}  // namespace millrace
