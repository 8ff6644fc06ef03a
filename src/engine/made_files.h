#pragma once

// Files that no storage lists, and that the engine makes so that records have a scope to travel in.

#include <memory>

#include "engine/graph.h"
#include "engine/intake.h"

namespace millrace {

// For a PagedSource: each page is a file.
std::unique_ptr<Intake> MakePagedIntake(Run& run, Source& source, Custody& custody, Authority& authority);

// A page cannot be fetched again as it was, so no commit may fall inside it.
bool IsPage(const LedgerEntry& file);

// For a file that has failed with records that are neither delivered nor rejected. A page is kept nowhere, so for one
// of those this throws, and the flow waits at that page.
void KeepPageFromLoss(const LedgerEntry& file, const Error& failure);

// Adds an empty file, a *tick*, whenever a TimedStep is due and there is nothing to read. All ticks share one entry of
// the ledger. A flow with no such step gets `inner` back.
std::unique_ptr<Intake> AddTimer(std::unique_ptr<Intake> inner, Graph& graph, Run& run, Source& source,
                                 Custody& custody, Authority& authority);

bool IsTick(const LedgerEntry& file);

// Steps, sinks and rejects know each tick by a name of its own.
bool IsNameOfATick(std::string_view name);

// For any file that has just finished. After a page, the commit notes where the next one is. A tick is left as a
// tombstone, which no report shows, unless it has rejects to account for.
void CloseMadeFile(LedgerEntry& file, Commit& commit);

}  // namespace millrace
