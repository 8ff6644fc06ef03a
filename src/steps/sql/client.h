#pragma once

// Runs the statements that a user wrote, with values bound to them, on PostgreSQL or SQLite.

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/stop.h"
#include "data/cell.h"
#include "storage/locator.h"

namespace millrace {

struct SqlCall {
  std::string_view statement;
  std::vector<Cell> parameters;  // For $1, $2 and so on.
};

// Its text is in the caller's arena.
struct SqlAnswer {
  std::vector<std::string_view> columns;  // Known even if there is no row.
  std::vector<Cell> row;                  // The first, if there is one.
  bool has_more_rows = false;
};

struct SqlColumn {
  std::string name;
  std::string table;  // Empty for an expression.
};

// One connection, for one thread at a time.
class SqlClient {
 public:
  virtual ~SqlClient() = default;

  // Runs the calls in order and commits them together. If the database refuses a value, none takes effect, and it
  // throws Fault::kBadRecord. After any other Error the client is of no more use.
  virtual std::vector<SqlAnswer> Run(std::span<const SqlCall> calls, Arena& arena) = 0;

  // Runs one statement, in whatever transaction the ones before it have opened, and gives `take` each row as it comes.
  // Errors are as above.
  virtual std::vector<SqlColumn> Stream(const SqlCall& call,
                                        const std::function<void(std::span<const Cell>)>& take) = 0;
};

struct SqlOptions {
  std::string url;  // postgresql://... or sqlite:PATH
  bool read_only = false;
  Duration timeout = std::chrono::seconds(60);
  bool creates = false;  // An SQLite file that is missing.
};

using SqlConnector = std::function<std::unique_ptr<SqlClient>()>;

// Connects to nothing yet. Throws Fault::kUsage for a bad URL. `stop` must outlive the clients.
SqlConnector MakeSqlConnector(SqlOptions options, const Locator& locator, const Stop& stop);

}  // namespace millrace
