#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "steps/sql/drivers.h"

namespace millrace {
namespace {

int Bind(sqlite3_stmt* statement, int index, Cell value) {
  const std::string_view text = value.text();
  if (value.is_null()) return sqlite3_bind_null(statement, index);
  if (value.kind == Kind::kBoolean) return sqlite3_bind_int(statement, index, value.is_true() ? 1 : 0);
  if (value.kind == Kind::kBytes) return sqlite3_bind_blob64(statement, index, text.data(), text.size(), SQLITE_STATIC);
  if (value.kind == Kind::kNumber) {
    if (const std::optional<int64_t> integer = ParseInteger(text))
      return sqlite3_bind_int64(statement, index, *integer);
    return sqlite3_bind_double(statement, index, std::strtod(std::string(text).c_str(), nullptr));
  }
  return sqlite3_bind_text64(statement, index, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
}

Cell ValueAt(sqlite3_stmt* statement, int column, Arena& arena) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return Cell::Null();
  if (type == SQLITE_FLOAT) {
    const std::string digits = fmt::format("{}", sqlite3_column_double(statement, column));
    return Cell::Copy(IsJsonNumber(digits) ? Kind::kNumber : Kind::kText, digits, arena);
  }
  const void* data =
      type == SQLITE_BLOB ? sqlite3_column_blob(statement, column) : sqlite3_column_text(statement, column);
  const std::string_view bytes(static_cast<const char*>(data), sqlite3_column_bytes(statement, column));
  if (type == SQLITE_INTEGER) return Cell::Copy(Kind::kNumber, bytes, arena);
  return Cell::Copy(type == SQLITE_TEXT && IsUtf8(bytes) ? Kind::kText : Kind::kBytes, bytes, arena);
}

class SqliteClient final : public SqlClient {
 public:
  SqliteClient(std::string path, const SqlOptions& options) : path_(std::move(path)) {
    sqlite3* connection = nullptr;
    const int mode = options.read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
    const int code =
        sqlite3_open_v2(path_.c_str(), &connection, mode | (options.creates ? SQLITE_OPEN_CREATE : 0), nullptr);
    connection_.reset(connection);
    if (code != SQLITE_OK) {
      throw Error(Fault::kUnavailable, fmt::format("cannot open {}: {}", path_, sqlite3_errmsg(connection)),
                  "check the path; the database must exist");
    }
    const int64_t milliseconds = options.timeout / std::chrono::milliseconds(1);
    sqlite3_busy_timeout(connection, static_cast<int>(std::min<int64_t>(milliseconds, INT32_MAX)));
    Arena arena;
    Execute({"PRAGMA foreign_keys = ON"}, arena);
  }

  std::vector<SqlAnswer> Run(std::span<const SqlCall> calls, Arena& arena) override {
    std::vector<SqlAnswer> answers;
    Execute({"BEGIN"}, arena);
    try {
      for (const SqlCall& call : calls) answers.push_back(Execute(call, arena));
      Execute({"COMMIT"}, arena);
    } catch (const Error&) {
      if (sqlite3_get_autocommit(connection_.get()) == 0) Execute({"ROLLBACK"}, arena);
      throw;
    }
    return answers;
  }

  std::vector<SqlColumn> Stream(const SqlCall& call, const std::function<void(std::span<const Cell>)>& take) override {
    const Running running = Start(call);
    sqlite3_stmt* statement = running.get();
    Arena arena;
    for (std::vector<Cell> row; Check(sqlite3_step(statement), call.statement) == SQLITE_ROW;
         row.clear(), arena.Reset()) {
      for (int column = 0; column < sqlite3_column_count(statement); ++column)
        row.push_back(ValueAt(statement, column, arena));
      take(row);
    }
    std::vector<SqlColumn> columns;
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      const char* table = sqlite3_column_table_name(statement, column);
      columns.push_back({sqlite3_column_name(statement, column), table != nullptr ? table : ""});
    }
    return columns;
  }

 private:
  struct Close {
    void operator()(sqlite3* connection) const { sqlite3_close(connection); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Close>;
  using Running = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  Running Start(const SqlCall& call) {
    Running running(Prepared(call.statement), sqlite3_reset);
    sqlite3_stmt* statement = running.get();
    for (int index = 1; index <= sqlite3_bind_parameter_count(statement); ++index) {
      // To SQLite, $2 is only a name, which is numbered where it first stands. A bare ? has none.
      const char* name = sqlite3_bind_parameter_name(statement, index);
      const size_t number = name == nullptr ? index : ParseInteger(name + 1).value_or(0);
      if (number < 1 || number > call.parameters.size()) {
        throw Failure(Fault::kUsage, call.statement,
                      fmt::format("there is no value for {}", name == nullptr ? "?" : name),
                      "give one value for each of $1, $2 and so on");
      }
      Check(Bind(statement, index, call.parameters[number - 1]), call.statement);
    }
    return running;
  }

  SqlAnswer Execute(const SqlCall& call, Arena& arena) {
    const Running running = Start(call);
    sqlite3_stmt* statement = running.get();
    SqlAnswer answer;
    const bool has_row = Check(sqlite3_step(statement), call.statement) == SQLITE_ROW;
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      answer.columns.push_back(arena.Copy(sqlite3_column_name(statement, column)));
      if (has_row) answer.row.push_back(ValueAt(statement, column, arena));
    }
    // Whatever a statement writes is written by its first step, but a broken foreign key shows only after its last.
    while (has_row && Check(sqlite3_step(statement), call.statement) == SQLITE_ROW) {
      answer.has_more_rows = true;
      if (sqlite3_stmt_readonly(statement) != 0) break;
    }
    return answer;
  }

  sqlite3_stmt* Prepared(std::string_view text) {
    if (const auto found = statements_.find(text); found != statements_.end()) return found->second.get();
    constexpr size_t kMostKept = 1000;  // A template can make a new one for every record.
    if (statements_.size() == kMostKept) statements_.clear();
    std::string_view rest = text;
    Statement statement = PrepareNext(rest);
    if (!statement || PrepareNext(rest))
      throw Failure(Fault::kUsage, text, "it must be exactly one statement", "give each its own step");
    return statements_.emplace(text, std::move(statement)).first->second.get();
  }

  // Null if there is nothing but comments.
  Statement PrepareNext(std::string_view& text) {
    sqlite3_stmt* statement = nullptr;
    const char* tail = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), text.data(), static_cast<int>(text.size()), &statement, &tail) !=
        SQLITE_OK) {
      throw Failure(Fault::kUnavailable, text, sqlite3_errmsg(connection_.get()));
    }
    text.remove_prefix(tail - text.data());
    return Statement(statement);
  }

  // Once a statement has been prepared, the plain error is that of a function, such as an overflow or malformed JSON.
  int Check(int code, std::string_view statement) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return code;
    const std::string why = sqlite3_errmsg(connection_.get());
    if (code == SQLITE_ERROR) PrepareNext(statement);  // Unless a table has been dropped since.
    if (code == SQLITE_ERROR || code == SQLITE_CONSTRAINT || code == SQLITE_MISMATCH || code == SQLITE_TOOBIG) {
      throw Error(Fault::kBadRecord, why);
    }
    if (code != SQLITE_BUSY) throw Failure(Fault::kUnavailable, statement, why);
    throw Failure(Fault::kInterrupted, statement, why, "end the other writer's transaction, or raise timeout");
  }

  Error Failure(Fault fault, std::string_view statement, std::string_view why, std::string hint = {}) const {
    return {fault, fmt::format("cannot run {} in {}: {}", Quoted(statement), path_, why), std::move(hint)};
  }

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, Statement, std::less<>> statements_;
};

}  // namespace

std::unique_ptr<SqlClient> MakeSqliteClient(const std::string& path, const SqlOptions& options) {
  return std::make_unique<SqliteClient>(path, options);
}

}  // namespace millrace
