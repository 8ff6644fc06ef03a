#include "steps/sql/client.h"

#include "net/postgres.h"
#include "steps/sql/drivers.h"

namespace millrace {

SqlConnector MakeSqlConnector(SqlOptions options, const Locator& locator, const Stop& stop) {
  if (IsPostgresUrl(options.url)) {
    CheckPostgresUrl(options.url);
    return [options = std::move(options), &stop] { return MakePostgresClient(options, stop); };
  }
  constexpr std::string_view kSqlite = "sqlite:";
  if (!options.url.starts_with(kSqlite) || options.url == kSqlite) {
    throw Error(Fault::kUsage, "this is not the URL of a PostgreSQL or SQLite database",
                "postgresql://user@host/database or sqlite:path/to/file.db");
  }
  std::string path = locator.Local(options.url.substr(kSqlite.size())).path;
  return [path = std::move(path), options = std::move(options)] { return MakeSqliteClient(path, options); };
}

}  // namespace millrace
