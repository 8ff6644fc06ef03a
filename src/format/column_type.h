#pragma once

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
  bool java =
      false;  // Only true and false are booleans, numbers print as BigDecimal's do, and a blank cell stays text.
};

// Gives the text cells of `rows` their type, and adds to `failed` the rows of those that stay text because they will
// not convert. Absent cells stay absent. A cell that is already spelled as in JSON keeps its text where it is.
void ConvertColumn(ColumnType type, Spelling spelling, Cell* cells, std::span<const Row> rows, Arena& arena,
                   std::vector<Row>& failed);

// Why a cell failed, and what to try.
std::string ExplainFailure(ColumnType type, Spelling spelling, std::string_view text);

}  // namespace millrace
