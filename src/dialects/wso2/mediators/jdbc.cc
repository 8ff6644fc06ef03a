#include "dialects/wso2/mediators/jdbc.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "config/spec.h"
#include "format/column_type.h"

namespace millrace::wso2 {
namespace {

constexpr std::array<JdbcType, 17> kTypes{{
    {"VARCHAR", Kind::kText, "varchar"},
    {"CHAR", Kind::kText, "varchar"},
    {"LONGVARCHAR", Kind::kText, "varchar"},
    {"NUMERIC", Kind::kNumber, "numeric"},
    {"DECIMAL", Kind::kNumber, "numeric"},
    {"BIT", Kind::kBoolean, "boolean"},
    {"BOOLEAN", Kind::kBoolean, "boolean"},
    {"TINYINT", Kind::kNumber, "smallint"},
    {"SMALLINT", Kind::kNumber, "smallint"},
    {"INTEGER", Kind::kNumber, "integer"},
    {"BIGINT", Kind::kNumber, "bigint"},
    {"REAL", Kind::kNumber, "real"},
    {"FLOAT", Kind::kNumber, "float8"},
    {"DOUBLE", Kind::kNumber, "float8"},
    {"DATE", Kind::kText, ""},
    {"TIME", Kind::kText, ""},
    {"TIMESTAMP", Kind::kText, ""},
}};

}  // namespace

const JdbcType& JdbcTypeNamed(const ConfigNode& name, Problems& problems) {
  std::vector<std::string_view> known;
  for (const JdbcType& type : kTypes) {
    if (EqualsIgnoringCase(type.name, name.text)) return type;
    known.push_back(type.name);
  }
  if (name.type != ConfigNode::Type::kNull) {
    problems.Add(name.place, fmt::format("the type {} is not supported", Quoted(name.text)),
                 SuggestName(name.text, known));
  }
  return kTypes[0];
}

std::optional<Cell> ParseJdbcValue(const JdbcType& type, std::string_view text, Arena& arena) {
  const ColumnType wanted = type.kind == Kind::kBoolean                       ? ColumnType::kBoolean
                            : type.name.find("INT") != std::string_view::npos ? ColumnType::kInteger
                                                                              : ColumnType::kNumber;
  Cell cell = Cell::Copy(Kind::kText, text, arena);
  ConvertCell(wanted, {.java = true}, cell, arena);
  return cell.kind == type.kind ? std::optional(cell) : std::nullopt;
}

std::string NumberPlaceholders(std::string_view sql, std::span<const JdbcType* const> types, const JdbcSource& source) {
  std::string numbered;
  size_t count = 0;
  for (size_t size = 0; !sql.empty(); sql.remove_prefix(size)) {
    size = SqlTokenSize(sql, numbered.empty() ? ' ' : numbered.back());
    if (source.is_postgres && sql.starts_with("??")) {
      numbered += '?';  // An operator.
      size = 2;
    } else if (sql[0] != '?') {
      numbered += sql.substr(0, size);
    } else if (++count <= types.size()) {
      const JdbcType& type = *types[count - 1];
      const bool is_typed =
          source.is_postgres && !type.in_postgres.empty() && !(source.untyped_strings && type.kind == Kind::kText);
      // The spaces keep it apart from its neighbours, as in "limit?".
      numbered += is_typed ? fmt::format(" (${}::{}) ", count, type.in_postgres) : fmt::format(" ${} ", count);
    }
  }
  if (count != types.size()) {
    throw Error(Fault::kUsage, fmt::format("the statement has {} placeholders and {} parameters", count, types.size()),
                "give it one <parameter> for each ?");
  }
  return numbered;
}

}  // namespace millrace::wso2
