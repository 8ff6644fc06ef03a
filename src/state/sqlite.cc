#include <fmt/core.h>
#include <sqlite3.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "state/sql.h"

namespace millrace {
namespace {

class SqliteRow final : public Sql::Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}
  ~SqliteRow() { sqlite3_reset(statement_); }

  int64_t Integer(int column) const override { return sqlite3_column_int64(statement_, column); }

  std::string_view Bytes(int column) const override {
    const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

class Sqlite final : public Sql {
 public:
  Sqlite(std::string path, SqliteAccess access) : path_(std::move(path)) {
    sqlite3* connection = nullptr;
    const int flags = access == SqliteAccess::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    const int code = sqlite3_open_v2(path_.c_str(), &connection, flags, nullptr);
    connection_.reset(connection);
    Check(code);
    constexpr int kBusyMilliseconds = 10'000;
    sqlite3_busy_timeout(connection, kBusyMilliseconds);
  }

  void Query(std::string_view text, Parameters parameters, const std::function<void(const Row&)>& visit) override {
    sqlite3_stmt* statement = Prepared(text);
    const SqliteRow row(statement);
    int number = 0;
    for (const auto& parameter : parameters) {
      if (const auto* bytes = std::get_if<std::string_view>(&parameter)) {
        // A null pointer would bind NULL.
        Check(sqlite3_bind_blob64(statement, ++number, bytes->empty() ? "" : bytes->data(), bytes->size(),
                                  SQLITE_STATIC));
      } else {
        Check(sqlite3_bind_int64(statement, ++number, std::get<int64_t>(parameter)));
      }
    }
    int code = SQLITE_OK;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) visit(row);
    if (code != SQLITE_DONE) Check(code);
  }

  const std::string& name() const override { return path_; }

 private:
  struct Close {
    void operator()(sqlite3* connection) const { sqlite3_close(connection); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  sqlite3_stmt* Prepared(std::string_view text) {
    if (const auto found = statements_.find(text); found != statements_.end()) return found->second.get();
    std::string numbered(text);
    std::ranges::replace(numbered, '$', '?');  // To SQLite, $2 is a name and ?2 is the second parameter.
    sqlite3_stmt* statement = nullptr;
    Check(sqlite3_prepare_v2(connection_.get(), numbered.c_str(), -1, &statement, nullptr));
    statements_[std::string(text)].reset(statement);
    return statement;
  }

  void Check(int code) const {
    if (code == SQLITE_OK) return;
    const std::string message = fmt::format("cannot use the state in {}: {}", path_, sqlite3_errmsg(connection_.get()));
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) throw Error(Fault::kCorrupt, message, kDamagedStateHint);
    throw Error(Fault::kUnavailable, message, "check that its disk has space and that this user may write there");
  }

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>, std::less<>> statements_;
};

}  // namespace

std::unique_ptr<Sql> ConnectToSqlite(const std::string& path, SqliteAccess access) {
  return std::make_unique<Sqlite>(path, access);
}

}  // namespace millrace
