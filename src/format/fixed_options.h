#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "config/spec.h"
#include "format/type_rule.h"

namespace millrace {

// Where the values of a fixed-width record stand.
struct FixedOptions {
  enum class Unit { kCharacters, kBytes };

  struct Field {
    std::string name;
    size_t begin = 0;  // From 0.
    size_t end = 0;
    ColumnType type{};
  };

  std::vector<Field> fields;   // Without the filler.
  size_t length = 0;           // With it.
  std::optional<Unit> unit;    // Unset: characters, but a line that fits only in bytes is rejected.
  size_t record_length = 0;    // In bytes, of records that have no line ends. 0 for lines.
  std::optional<bool> header;  // Unset: the first line is one if it has the names of the fields.
};

// From the `read:` section. Gives each field its type.
FixedOptions FixedOptionsFrom(const Settings& settings, const std::vector<TypeRule>& types);

}  // namespace millrace
