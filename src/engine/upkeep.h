#pragma once

// Changes to the ledger that come from time passing or from an operator, and not from reading.

#include <optional>
#include <string>

#include "engine/authority.h"

namespace millrace {

// Drops the files that left the source longer ago than the flow keeps its history. Does nothing most of the time. No
// commit may be under way.
void PruneHistory(Run& run, Authority& authority);

// Why a file cannot be tried again, if so.
std::optional<std::string> ObstacleToRetry(const Flow& flow, StateStore& store, int64_t id);

// Brings a failed file back to the source if it was moved, and has it looked at afresh: it goes on behind the records
// that were delivered if it still starts with them, and is a new file otherwise. No session may be running.
// If it cannot be done, the log says why and the flow goes on.
void RetryFile(const Flow& flow, StateStore& store, int64_t id);

// Makes the flow read a file again. Returns false if it has never read one of that name.
bool ForgetFile(StateStore& store, const std::string& name);

}  // namespace millrace
