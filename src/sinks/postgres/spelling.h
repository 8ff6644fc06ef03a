#pragma once

#include <optional>
#include <string_view>

#include "data/cell.h"
#include "sinks/postgres/table.h"

namespace millrace::pg {

// The text that the column's type reads as this value, or nothing for NULL. It is the cell's own, or is in `arena`.
std::optional<std::string_view> Spell(Cell value, const Column& column, Arena& arena);

// Whether it starts as 03/04/2025 does, where only the server's DateStyle would tell the day from the month.
bool StartsWithDayOrMonth(std::string_view text);

}  // namespace millrace::pg
