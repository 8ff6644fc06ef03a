#pragma once

#include <string>
#include <vector>

#include "cli/inspect/sample.h"
#include "format/column_type.h"

namespace millrace {

// Types that every value of a sample has, and the options that it takes to read them so.
struct LikelyTypes {
  struct Column {
    ColumnType type = ColumnType::kString;
    std::string question;  // The option that only the user can set, if the column stays a string for want of it.
  };

  std::vector<Column> columns;
  std::string decimal_mark;  // As a flow spells them; empty if they need no stating.
  std::string date_order;
  std::vector<std::string> nulls;
};

// What `given` states stands.
LikelyTypes FindLikelyTypes(const std::vector<SampleColumn>& columns, const Spelling& given);

}  // namespace millrace
