#pragma once

#include <memory>
#include <string>

#include "steps/sql/client.h"

namespace millrace {

std::unique_ptr<SqlClient> MakePostgresClient(const SqlOptions& options, const Stop& stop);
std::unique_ptr<SqlClient> MakeSqliteClient(const std::string& path, const SqlOptions& options);

}  // namespace millrace
