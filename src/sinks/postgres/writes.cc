#include "sinks/postgres/writes.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "base/text.h"
#include "sinks/postgres/spelling.h"

namespace millrace::pg {
namespace {

std::string NamesOf(const Table& table, std::span<const size_t> columns) {
  std::string names;
  for (const size_t place : columns) names += (names.empty() ? "" : ", ") + QuoteIdentifier(table.columns[place].name);
  return names;
}

// The first number after `lead`.
std::optional<size_t> NumberAfter(std::string_view lead, std::string_view text) {
  const size_t found = text.rfind(lead);
  const size_t digit = found == std::string_view::npos ? found : text.find_first_of("123456789", found + lead.size());
  size_t number = 0;
  if (digit != std::string_view::npos) std::from_chars(text.data() + digit, text.data() + text.size(), number);
  return number > 0 ? std::optional(number) : std::nullopt;
}

void AppendEscaped(std::string_view text, Buffer& out) {
  constexpr std::string_view kSpecial = "\\\t\n\r";
  for (const char byte : text) {
    const size_t special = byte > '\r' && byte != '\\' ? std::string_view::npos : kSpecial.find(byte);
    if (special != std::string_view::npos) out.Append('\\');
    out.Append(special != std::string_view::npos ? "\\tnr"[special] : byte);
  }
}

void AppendField(Field field, const Column& column, Arena& arena, Buffer& out) {
  if (field.is_plain() && IsSpelledAsItIs(field.cell(), column)) return out.Append(field.cell().text());
  const std::optional<std::string_view> text = Spell(field.cell(), column, arena);
  text ? AppendEscaped(*text, out) : out.Append("\\N");
}

void PutRows(Postgres& connection, const Rows& rows, size_t begin, size_t end) {
  size_t piece = 8 << 10;  // The first is small, to set the server going.
  Buffer out;
  Arena arena;
  std::vector<Field> fields;
  for (size_t row = begin; row < end; ++row) {
    rows.Get(row, fields);
    for (const size_t place : rows.columns()) {
      AppendField(fields[place], rows.table().columns[place], arena, out);
      out.Append('\t');
    }
    out.data()[out.size() - 1] = '\n';
    if (out.size() < piece && row + 1 < end) continue;
    connection.Put(out.view());
    out.Clear();
    piece = std::min<size_t>(4 * piece, 256 << 10);
  }
}

std::optional<Setback> Copy(Postgres& connection, const std::vector<std::string>& prelude, const Rows& rows,
                            size_t begin, size_t end) {
  const Table& table = rows.table();
  std::string statements;
  for (const std::string& statement : prelude) statements += statement + "; ";
  statements += fmt::format("COPY {} ({}) FROM STDIN", table.name.Sql(), NamesOf(table, rows.columns()));
  Setback setback{connection.Copy(statements, [&] { PutRows(connection, rows, begin, end); })};
  if (!Failed(*setback.error)) return std::nullopt;

  // COPY orders, line 7, column quantity: "12x"
  const std::string_view context = ErrorContext(*setback.error);
  if (const std::optional<size_t> line = NumberAfter("COPY " + table.name.name + ",", context)) setback.row = *line - 1;
  for (const Column& column : table.columns) {
    if (context.find(", column " + column.name + ":") != std::string_view::npos) setback.column = column.name;
  }
  return setback;
}

// Gathers rows into statements of many.
class Inserts {
 public:
  explicit Inserts(const Rows& rows) : rows_(rows), table_(rows.table()), columns_(rows.columns()) {}

  void Add(size_t row, std::vector<Postgres::Statement>& statements) {
    rows_.Get(row, fields_);
    constexpr size_t kManyParameters = 2000;
    if (parameters_.size() >= kManyParameters) Finish(statements);
    if (!table_.key.empty()) MakeWayForUpsert(statements);

    values_ += values_.empty() ? "VALUES (" : ", (";
    for (const size_t place : columns_) {
      const Cell cell = fields_[place].cell();
      if (cell.kind == Kind::kAbsent) {
        values_ += "DEFAULT";
      } else {
        parameters_.emplace_back(Spell(cell, table_.columns[place], arena_));
        fmt::format_to(std::back_inserter(values_), "${}", parameters_.size());
      }
      values_ += place == columns_.back() ? ')' : ',';
    }
  }

  void Finish(std::vector<Postgres::Statement>& statements) {
    if (!values_.empty()) statements.push_back({InsertStatement(table_, columns_, values_), std::move(parameters_)});
    values_.clear();
    parameters_.clear();
    keys_.clear();
  }

 private:
  // The rows of an upsert all update the same columns, and it refuses to touch a row twice. It may still find two
  // spellings of one key; that is a setback, after which the rows go in smaller groups.
  void MakeWayForUpsert(std::vector<Postgres::Statement>& statements) {
    std::vector<size_t> columns = rows_.columns();
    std::erase_if(columns, [&](size_t place) { return fields_[place].cell().kind == Kind::kAbsent; });
    std::string key;
    for (const size_t place : table_.key) key.append(fields_[place].cell().text()).push_back('\0');
    if (columns != columns_ || keys_.contains(key)) Finish(statements);
    columns_ = std::move(columns);
    keys_.insert(std::move(key));
  }

  const Rows& rows_;
  const Table& table_;
  Arena arena_;
  std::vector<Field> fields_;

  std::vector<size_t> columns_;
  std::string values_;
  std::vector<std::optional<std::string>> parameters_;
  std::unordered_set<std::string> keys_;
};

std::optional<Setback> Insert(Postgres& connection, const std::vector<std::string>& prelude, const Rows& rows,
                              size_t begin, size_t end) {
  std::vector<Postgres::Statement> statements;
  statements.reserve(prelude.size() + 1);
  for (const std::string& statement : prelude) statements.push_back({statement});
  Inserts inserts(rows);
  for (size_t row = begin; row < end; ++row) inserts.Add(row, statements);
  inserts.Finish(statements);
  if (begin == end) {
    const std::string nulls = fmt::format("SELECT {} WHERE false",
                                          fmt::join(std::vector<std::string_view>(rows.columns().size(), "NULL"), ","));
    statements.push_back({InsertStatement(rows.table(), rows.columns(), nulls)});
  }
  Setback setback{std::move(connection.TryAll(statements).back())};
  if (!Failed(*setback.error)) return std::nullopt;

  // unnamed portal parameter $3 = '...'
  if (std::optional<size_t> number = NumberAfter("parameter $", ErrorContext(*setback.error));
      number && end == begin + 1) {
    std::vector<Field> fields;
    rows.Get(begin, fields);
    for (const size_t place : rows.columns()) {
      if (fields[place].cell().kind != Kind::kAbsent && --*number == 0)
        setback.column = rows.table().columns[place].name;
    }
  }
  return setback;
}

}  // namespace

Transaction::Write WriteOf(std::shared_ptr<const Rows> rows, size_t begin, size_t end) {
  return [rows = std::move(rows), begin, end](Postgres& connection, const std::vector<std::string>& prelude) {
    const bool can_copy = rows->table().takes_copy && rows->table().key.empty() && !rows->mixes_defaults();
    return (can_copy ? Copy : Insert)(connection, prelude, *rows, begin, end);
  };
}

std::string InsertStatement(const Table& table, std::span<const size_t> columns, std::string_view source) {
  std::string statement =
      fmt::format("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE {}", table.name.Sql(), NamesOf(table, columns), source);
  if (table.key.empty()) return statement;
  std::vector<std::string> updates;
  for (const size_t place : columns) {
    if (table.columns[place].is_fixed || std::ranges::count(table.key, place) > 0) continue;
    updates.push_back(fmt::format("{0} = EXCLUDED.{0}", QuoteIdentifier(table.columns[place].name)));
  }
  return fmt::format("{} ON CONFLICT ({}) DO {}{}", statement, NamesOf(table, table.key),
                     updates.empty() ? "NOTHING" : "UPDATE SET ", fmt::join(updates, ", "));
}

}  // namespace millrace::pg
