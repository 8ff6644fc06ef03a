#include "state/sql.h"

#include "base/log.h"

namespace millrace {

std::optional<int64_t> Sql::Run(std::string_view statement, Parameters parameters) {
  std::optional<int64_t> first;
  Query(statement, parameters, [&](const Row& row) { first = row.Integer(0); });
  return first;
}

void Sql::Transaction(const std::function<void()>& work) {
  try {
    Defer("BEGIN");
    work();
    Run("COMMIT");
  } catch (...) {
    try {
      Run("ROLLBACK");
    } catch (const Error& error) {
      LogDebug("{}", error.what());  // The first error has ended the transaction, or the connection.
    }
    throw;
  }
}

}  // namespace millrace
