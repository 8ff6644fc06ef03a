#include "net/postgres.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "data/json.h"
#include "steps/sql/drivers.h"

namespace millrace {
namespace {

std::optional<std::string> TextOf(Cell parameter, size_t number) {
  if (parameter.is_null()) return std::nullopt;
  if (parameter.kind == Kind::kBytes) return SpellBytea(parameter.text());
  if (parameter.text().find('\0') != std::string_view::npos) {
    throw Error(Fault::kBadRecord, fmt::format("${}: PostgreSQL cannot take a NUL character in text", number),
                "remove it with replace()");
  }
  return std::string(parameter.text());
}

std::vector<std::optional<std::string>> TextsOf(const SqlCall& call) {
  std::vector<std::optional<std::string>> texts;
  texts.reserve(call.parameters.size());
  for (const Cell parameter : call.parameters) texts.push_back(TextOf(parameter, texts.size() + 1));
  return texts;
}

Cell FirstRowAt(const PGresult& result, int column, Arena& arena) {
  // The built-in types have these numbers in every version.
  enum : Oid {
    kBool = 16,
    kBytea = 17,
    kInt8 = 20,
    kInt2 = 21,
    kInt4 = 23,
    kJson = 114,
    kFloat4 = 700,
    kFloat8 = 701,
    kNumeric = 1700,
    kJsonb = 3802
  };
  if (PQgetisnull(&result, 0, column) != 0) return Cell::Null();
  const char* text = PQgetvalue(&result, 0, column);
  switch (PQftype(&result, column)) {
    case kBool:
      return Cell::Boolean(*text == 't');
    case kBytea:
      return Cell::Copy(Kind::kBytes, ReadBytea(text), arena);
    case kInt2:
    case kInt4:
    case kInt8:
    case kFloat4:
    case kFloat8:
    case kNumeric:
      return Cell::Copy(IsJsonNumber(text) ? Kind::kNumber : Kind::kText, text, arena);  // NaN is not.
    case kJson:
    case kJsonb:
      try {
        return ParseJson(text, arena);
      } catch (const JsonError&) {
        // Too deep for us. The calls are committed, so it cannot be refused.
        return Cell::Copy(Kind::kText, text, arena);
      }
    default:
      return Cell::Copy(Kind::kText, text, arena);
  }
}

SqlAnswer AnswerOf(const PGresult& result, Arena& arena) {
  SqlAnswer answer{.has_more_rows = PQntuples(&result) > 1};
  for (int column = 0; column < PQnfields(&result); ++column) {
    answer.columns.push_back(arena.Copy(PQfname(&result, column)));
    if (PQntuples(&result) > 0) answer.row.push_back(FirstRowAt(result, column, arena));
  }
  return answer;
}

// libpq holds a whole result in memory, and a query with a forgotten WHERE returns the table for every record.
std::string WithTwoRowsAtMost(std::string_view query) {
  query = Trim(query);
  if (query.ends_with(';')) query.remove_suffix(1);
  return fmt::format("SELECT * FROM ({}\n) found LIMIT 2", query);
}

class PostgresClient final : public SqlClient {
 public:
  PostgresClient(const SqlOptions& options, const Stop& stop)
      : connection_({.url = options.url, .timeout = options.timeout}, stop), read_only_(options.read_only) {}

  std::vector<SqlAnswer> Run(std::span<const SqlCall> calls, Arena& arena) override {
    std::vector<Postgres::Statement> statements{{read_only_ ? "BEGIN READ ONLY" : "BEGIN"},
                                                {"SET LOCAL DateStyle = ISO"}};
    const size_t first = statements.size();
    for (const SqlCall& call : calls) {
      statements.push_back(
          {read_only_ ? WithTwoRowsAtMost(call.statement) : std::string(call.statement), TextsOf(call)});
    }
    statements.push_back({"COMMIT"});

    const std::vector<Postgres::Result> results = connection_.TryAll(statements);
    if (const PGresult& last = *results.back(); Failed(last)) {
      const SqlCall& call = calls[std::clamp(results.size() - 1, first, first + calls.size() - 1) - first];
      if (!IsFaultOfValues(last)) throw connection_.Failure(last, "run " + Quoted(call.statement));
      connection_.Run("ROLLBACK");
      throw Error(Fault::kBadRecord, ServerReason(last));
    }
    std::vector<SqlAnswer> answers;
    answers.reserve(calls.size());
    for (size_t i = 0; i < calls.size(); ++i) answers.push_back(AnswerOf(*results[first + i], arena));
    return answers;
  }

  std::vector<SqlColumn> Stream(const SqlCall& call, const std::function<void(std::span<const Cell>)>& take) override {
    connection_.Start({std::string(call.statement), TextsOf(call)});
    PQsetSingleRowMode(connection_.get());

    Postgres::Result last;
    Arena arena;
    for (std::vector<Cell> row; Postgres::Result result = connection_.NextResult(); row.clear(), arena.Reset()) {
      last = std::move(result);
      if (PQntuples(last.get()) == 0) continue;
      for (int column = 0; column < PQnfields(last.get()); ++column) row.push_back(FirstRowAt(*last, column, arena));
      take(row);
    }
    if (Failed(*last)) {
      if (PQstatus(connection_.get()) == CONNECTION_OK) throw Error(Fault::kBadRecord, ServerReason(*last));
      throw connection_.Failure(*last, "run " + Quoted(call.statement));
    }
    std::vector<SqlColumn> columns;
    columns.reserve(PQnfields(last.get()));
    for (int i = 0; i < PQnfields(last.get()); ++i) {
      columns.push_back({PQfname(last.get(), i), TableName(PQftable(last.get(), i))});
    }
    return columns;
  }

 private:
  const std::string& TableName(Oid table) {
    if (!table_names_.contains(table)) {
      const Postgres::Result found =
          connection_.Run("SELECT max(relname::text) FROM pg_class WHERE oid = $1", {std::to_string(table)});
      table_names_[table] = PQgetvalue(found.get(), 0, 0);
    }
    return table_names_[table];
  }

  Postgres connection_;
  bool read_only_;
  std::map<Oid, std::string> table_names_;
};

}  // namespace

std::unique_ptr<SqlClient> MakePostgresClient(const SqlOptions& options, const Stop& stop) {
  return std::make_unique<PostgresClient>(options, stop);
}

}  // namespace millrace
