#pragma once

#include <optional>
#include <string_view>

#include "data/cell.h"
#include "sinks/postgres/table.h"

namespace millrace::pg {

// The text that the column's type reads as this value, or nothing for NULL. It is the cell's own, or is in `arena`.
std::optional<std::string_view> Spell(Cell value, const Column& column, Arena& arena);

// A short cut for most values: if this is true, Spell returns their own text.
inline bool IsSpelledAsItIs(Cell value, const Column& column) {
  const bool is_special =
      column.is_array || column.input == Column::Input::kJson || column.input == Column::Input::kBytes;
  return !is_special && !value.is_null() && value.kind != Kind::kBytes && value.size > 0 && *value.data > ' ';
}

// Whether it starts as 03/04/2025 does, where only the server's DateStyle would tell the day from the month.
bool StartsWithDayOrMonth(std::string_view text);

}  // namespace millrace::pg
