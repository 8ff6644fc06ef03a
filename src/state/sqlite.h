#pragma once

// The little of SQLite's interface that the store needs, with errors as exceptions.

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace millrace {

class Database {
 public:
  // One use of a prepared statement. Text is bound as a blob, since names and keys may be any bytes.
  class Query {
   public:
    Query(Database& database, sqlite3_stmt* statement) : database_(database), statement_(statement) {}
    Query(const Query&) = delete;
    Query& operator=(const Query&) = delete;
    ~Query();

    // The values must outlive the query's last step.
    template <typename... Values>
    Query& Bind(const Values&... values) {
      (BindNext(values), ...);
      return *this;
    }

    // True if there is a row to read.
    bool Step();

    int64_t Integer(int column) const;
    std::string_view Text(int column) const;

   private:
    void BindNext(int64_t integer);
    void BindNext(std::string_view text);

    Database& database_;
    sqlite3_stmt* statement_;
    int bound_ = 0;
  };

  Database(std::string path, bool read_only);

  void Execute(const char* script);

  // `sql` is a literal; its statement is prepared once.
  Query Prepare(const char* sql);

  // Undoes an open transaction, if there is one.
  void RollBack() noexcept;

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  void Check(int code) const;

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace millrace
