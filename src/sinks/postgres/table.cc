#include "sinks/postgres/table.h"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "config/spec.h"
#include "data/moment.h"
#include "sinks/postgres/packed.h"

namespace millrace::pg {
namespace {

// A name stands as written, or else in lower case as SQL would read it. A domain has its base type's output function.
constexpr const char* kDescribe = R"(
WITH found AS (
  SELECT c.oid, nspname, relname, relkind, relpersistence
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p', 'v', 'f') AND relname IN ($2::name, lower($2)::name)
    AND CASE WHEN $1 = '' THEN nspname = ANY (current_schemas(false)) ELSE nspname IN ($1::name, lower($1)::name) END
  ORDER BY relname <> $2::name, nspname <> $1::name, array_position(current_schemas(false), nspname) LIMIT 1)
SELECT nspname, relname, relkind <> 'v' AND NOT row_security_active(found.oid), relpersistence = 'u',
  (SELECT source IN ('client', 'database', 'user', 'database user') FROM pg_settings WHERE name = 'DateStyle'),
  attname,
  CASE WHEN e.typcategory = 'S' THEN 't'
       WHEN e.typoutput IN ('json_out'::regproc, 'jsonb_out') THEN 'j'
       WHEN e.typoutput = 'byteaout'::regproc THEN 'b'
       WHEN e.typoutput IN ('date_out'::regproc, 'timestamp_out', 'timestamptz_out') THEN 'd' ELSE 'o' END,
  e.oid <> t.oid, atthasdef OR attidentity <> '' OR t.typdefault IS NOT NULL OR relkind = 'v',
  attgenerated <> '', attidentity = 'a'
FROM found JOIN pg_attribute ON attrelid = found.oid AND attnum > 0 AND NOT attisdropped
  JOIN pg_type t ON t.oid = atttypid
  LEFT JOIN pg_type base ON base.oid = t.typbasetype
  JOIN pg_type e ON e.oid = CASE WHEN t.typoutput = 'array_out'::regproc THEN coalesce(nullif(t.typelem, 0), nullif(base.typelem, 0), t.oid)
                                 ELSE t.oid END
ORDER BY attnum)";

// As the server cuts a name short.
std::string_view Clipped(std::string_view name) {
  constexpr size_t kLongestName = 63;
  return FirstBytes(name, kLongestName);
}

// What the values of a field are like, but for null.
struct Sample {
  void Add(const Cell& cell) {
    kinds.insert(cell.kind);
    if (cell.kind != Kind::kText || !all_moments) return;
    // A step may have spelled a typed column in some other way.
    const std::string_view text = cell.text();
    const MomentReading reading = ReadMoment(text);
    all_moments = reading.verdict == MomentReading::Verdict::kRead && text.find('-') == 4;
    has_time = has_time || reading.moment.has_time;
    has_offset = has_offset || reading.moment.offset.has_value();
  }

  std::set<Kind> kinds;
  bool all_moments = true;  // Of those that are text.
  bool has_time = false;
  bool has_offset = false;
};

std::string_view TypeFor(std::string_view field, const Sample& sample, const std::vector<TypeRule>& rules) {
  const std::set<Kind>& seen = sample.kinds;
  const auto rule = std::ranges::find_if(rules, [&](const TypeRule& r) { return EqualsIgnoringCase(r.column, field); });
  const ColumnType declared = rule != rules.end() ? rule->type : ColumnType::kString;
  const bool is_numeric = declared == ColumnType::kInteger || declared == ColumnType::kNumber;
  if (seen == std::set{Kind::kNumber} || (seen.empty() && is_numeric)) {
    return declared == ColumnType::kInteger ? "bigint" : "numeric";
  }
  if (seen == std::set{Kind::kBoolean} || (seen.empty() && declared == ColumnType::kBoolean)) return "boolean";
  const bool is_moment = declared == ColumnType::kDate || declared == ColumnType::kTimestamp;
  if (is_moment && sample.all_moments && (seen.empty() || seen == std::set{Kind::kText})) {
    if (sample.has_offset) return "timestamptz";
    return sample.has_time || declared == ColumnType::kTimestamp ? "timestamp" : "date";
  }
  if (seen.contains(Kind::kJson)) return "jsonb";
  return seen.contains(Kind::kBytes) ? "bytea" : "text";
}

}  // namespace

std::string TableName::Sql() const {
  return (schema.empty() ? "" : QuoteIdentifier(schema) + ".") + QuoteIdentifier(name);
}

std::optional<TableName> ParseTableName(std::string_view text) {
  std::vector<std::string> parts(1);
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '.' && !quoted) {
      parts.emplace_back();
    } else if (text[i] != '"' || (quoted && text.substr(i).starts_with("\"\""))) {
      parts.back() += text[i];
      if (text[i] == '"') ++i;
    } else {
      quoted = !quoted;
    }
  }
  const bool has_gap = std::ranges::any_of(parts, &std::string::empty) || text.find('\0') != std::string_view::npos;
  if (quoted || parts.size() > 2 || has_gap) return std::nullopt;
  return TableName{parts.size() == 2 ? parts[0] : "", parts.back()};
}

std::optional<size_t> Table::Find(std::string_view field) const {
  std::vector<size_t> alike;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].name == Clipped(field)) return i;
    if (EqualsIgnoringCase(columns[i].name, Clipped(field))) alike.push_back(i);
  }
  return alike.size() == 1 ? std::optional(alike[0]) : std::nullopt;
}

std::string Table::SuggestColumn(std::string_view field) const {
  std::vector<std::string_view> names;
  names.reserve(columns.size());
  for (const Column& column : columns) names.push_back(column.name);
  return SuggestName(field, names);
}

std::optional<Table> DescribeTable(Postgres& connection, const LoadOptions& options) {
  const Postgres::Result result = connection.Try(kDescribe, {options.table.schema, options.table.name});
  if (Failed(*result)) throw connection.Failure(*result, "look up the table " + options.table.Sql());
  if (PQntuples(result.get()) == 0) return std::nullopt;
  const auto text = [&](int row, int column) { return PQgetvalue(result.get(), row, column); };
  const auto flag = [&](int row, int column) { return *text(row, column) == 't'; };

  Table table{.name = {text(0, 0), text(0, 1)},
              .takes_copy = flag(0, 2),
              .is_unlogged = flag(0, 3),
              .has_date_order = flag(0, 4)};
  for (int row = 0; row < PQntuples(result.get()); ++row) {
    table.columns.push_back({.name = text(row, 5),
                             .input = static_cast<Column::Input>(*text(row, 6)),
                             .is_array = flag(row, 7),
                             .has_default = flag(row, 8),
                             .is_generated = flag(row, 9),
                             .is_fixed = flag(row, 10)});
  }
  for (const std::string& name : options.key) {
    const std::optional<size_t> column = table.Find(name);
    if (!column) {
      throw Error(Fault::kNotFound,
                  fmt::format("the table {} has no column for the key {}", table.name.Sql(), Quoted(name)),
                  table.SuggestColumn(name));
    }
    table.key.push_back(*column);
  }
  return table;
}

bool CreateTable(Postgres& connection, const LoadOptions& options, const std::vector<std::string>& names,
                 const Encoded& records) {
  std::vector<Sample> seen(names.size());
  for (std::string_view rest = records.bytes.view(); !rest.empty();) {
    const Field field = Field::Take(rest);
    if (!field.is_item() && !field.cell().is_null()) seen[field.index()].Add(field.cell());
  }

  Table table;
  std::vector<std::string> parts;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name(Clipped(names[i]));
    if (name.empty() || name.find('\0') != std::string::npos ||
        std::ranges::count(table.columns, name, &Column::name) > 0)
      continue;
    table.columns.push_back({name});
    parts.push_back(fmt::format("{} {}", QuoteIdentifier(name), TypeFor(names[i], seen[i], options.types)));
  }
  std::vector<std::string> key;
  for (const std::string& name : options.key) {
    if (const std::optional<size_t> column = table.Find(name))
      key.push_back(QuoteIdentifier(table.columns[*column].name));
  }
  if (parts.empty() || key.size() < options.key.size()) return false;
  if (!key.empty()) parts.push_back(fmt::format("PRIMARY KEY ({})", fmt::join(key, ", ")));

  const std::string statement =
      fmt::format("CREATE TABLE IF NOT EXISTS {} ({})", options.table.Sql(), fmt::join(parts, ", "));
  if (const Postgres::Result error = TryToCreate(connection, statement)) {
    throw connection.Failure(*error, "create the table " + options.table.Sql());
  }
  LogInfo("{}: {}", connection.name(), statement);
  return true;
}

// The loser of a race fails on a unique index of the catalog once the winner has committed, and then finds the table.
Postgres::Result TryToCreate(Postgres& connection, const std::string& statement) {
  Postgres::Result result = connection.Try(statement);
  if (const std::string_view state = SqlState(*result); state == "23505" || state == "42P07" || state == "42710") {
    result = connection.Try(statement);
  }
  return Failed(*result) ? std::move(result) : nullptr;
}

bool MayCreateIn(Postgres& connection, const std::string& schema) {
  const Postgres::Result result = connection.Run(
      "SELECT FROM pg_namespace WHERE nspname = coalesce(nullif($1, ''), current_schema()) "
      "AND has_schema_privilege(oid, 'CREATE')",
      {schema});
  return PQntuples(result.get()) > 0;
}

}  // namespace millrace::pg
