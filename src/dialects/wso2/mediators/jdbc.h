#pragma once

// JDBC's types and placeholders, as those of the SQL client.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/node.h"
#include "data/cell.h"
#include "steps/sql/jdbc.h"

namespace millrace::wso2 {

struct JdbcType {
  std::string_view name;
  Kind kind;
  std::string_view in_postgres;  // What its driver declares. Empty: the server works it out.
};

const JdbcType& JdbcTypeNamed(const ConfigNode& name, Problems& problems);

// For a type of numbers or booleans. Nothing if the text is not one.
std::optional<Cell> ParseJdbcValue(const JdbcType& type, std::string_view text, Arena& arena);

// Turns each ? into $1, $2 and so on. Throws Fault::kUsage unless there is one for each type.
std::string NumberPlaceholders(std::string_view sql, std::span<const JdbcType* const> types, const JdbcSource& source);

}  // namespace millrace::wso2
