#pragma once

// The little of SQL that the state needs, the same on SQLite and on PostgreSQL.

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "net/postgres.h"

namespace millrace {

// One connection, for one thread at a time. Statements name their parameters $1, $2 and so on. There are two types,
// BIGINT and BYTEA, since names and keys may be any bytes.
class Sql {
 public:
  using Parameters = std::initializer_list<std::variant<int64_t, std::string_view>>;

  class Row {
   public:
    virtual int64_t Integer(int column) const = 0;  // 0 for NULL.
    virtual std::string_view Bytes(int column) const = 0;

   protected:
    ~Row() = default;
  };

  virtual ~Sql() = default;

  // Has finished, with every statement before it, when it returns.
  virtual void Query(std::string_view statement, Parameters parameters,
                     const std::function<void(const Row&)>& visit) = 0;

  // Inside a transaction. It may be sent, and fail, only with the next Query.
  virtual void Defer(std::string_view statement, Parameters parameters = {}) { Run(statement, parameters); }

  virtual const std::string& name() const = 0;  // For messages.

  // Returns the first column of the last row, if there is a row.
  std::optional<int64_t> Run(std::string_view statement, Parameters parameters = {});

  // Commits what `work` does, or rolls it back if it throws.
  void Transaction(const std::function<void()>& work);
};

enum class SqliteAccess { kRead, kWrite };

std::unique_ptr<Sql> ConnectToSqlite(const std::string& path, SqliteAccess access);
std::unique_ptr<Sql> ConnectToPostgres(const Postgres::Options& options, const Stop& stop);

// What to tell the owner of state that cannot be read.
inline constexpr const char* kDamagedStateHint =
    "restore it from a backup; if you delete it, every file still in the source is read again";

}  // namespace millrace
