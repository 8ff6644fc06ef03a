#pragma once

#include <memory>

#include "engine/destination.h"
#include "sinks/postgres/table.h"
#include "sinks/postgres/transaction.h"

namespace millrace::pg {

// Throws if the table is missing and is not to be created. The references must outlive it.
std::unique_ptr<Target> MakeLoader(Transaction& transaction, const LoadOptions& options, const Stop& stop);

// Throws if no record could be loaded. Changes nothing.
void ProbeTable(Postgres& connection, const LoadOptions& options);

}  // namespace millrace::pg
