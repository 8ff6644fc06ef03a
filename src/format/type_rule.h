#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace millrace {

enum class ColumnType;

struct TypeRule {
  std::string column;           // By name, unless there is an index.
  std::optional<size_t> index;  // From 0.
  ColumnType type{};            // A string.
};

}  // namespace millrace
