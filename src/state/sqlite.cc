#include "state/sqlite.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include "base/error.h"

namespace millrace {

Database::Query::~Query() { sqlite3_reset(statement_); }

bool Database::Query::Step() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.Check(code);
  return code == SQLITE_ROW;
}

int64_t Database::Query::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Database::Query::Text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

void Database::Query::BindNext(int64_t integer) { database_.Check(sqlite3_bind_int64(statement_, ++bound_, integer)); }

void Database::Query::BindNext(std::string_view text) {
  const char* bytes = text.empty() ? "" : text.data();  // A null pointer would bind NULL.
  database_.Check(sqlite3_bind_blob64(statement_, ++bound_, bytes, text.size(), SQLITE_STATIC));
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database(std::string path, bool read_only) : path_(std::move(path)) {
  sqlite3* connection = nullptr;
  const int flags = read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  const int code = sqlite3_open_v2(path_.c_str(), &connection, flags, nullptr);
  connection_.reset(connection);
  Check(code);
  sqlite3_busy_timeout(connection, 10'000);
}

void Database::Execute(const char* script) {
  Check(sqlite3_exec(connection_.get(), script, nullptr, nullptr, nullptr));
}

Database::Query Database::Prepare(const char* sql) {
  std::unique_ptr<sqlite3_stmt, Close>& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* prepared = nullptr;
    Check(sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr));
    statement.reset(prepared);
  }
  return {*this, statement.get()};
}

void Database::RollBack() noexcept { sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

void Database::Check(int code) const {
  if (code == SQLITE_OK) return;
  const std::string message = fmt::format("cannot use the state in {}: {}", path_, sqlite3_errmsg(connection_.get()));
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    throw Error(Fault::kCorrupt, message,
                "restore it from a backup; if you delete it, every file still in the source is read again");
  }
  throw Error(Fault::kUnavailable, message, "check that its disk has space and that this user may write there");
}

}  // namespace millrace
