#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "sinks/postgres/rows.h"
#include "sinks/postgres/transaction.h"

namespace millrace::pg {

// Sends the rows from `begin` up to `end`, in order: by COPY if that can say what is meant, and otherwise by INSERT.
Transaction::Write WriteOf(std::shared_ptr<const Rows> rows, size_t begin, size_t end);

// With the table's key, an upsert. `source` is a query or a list of VALUES for the columns.
std::string InsertStatement(const Table& table, std::span<const size_t> columns, std::string_view source);

}  // namespace millrace::pg
