#pragma once

#include <memory>
#include <string>

#include "state/store.h"

namespace millrace {

// The state of `flow` in FOLDER/<flow>.db, made if need be. Holds a lock for as long as it lives, and throws
// Fault::kExists if another process has it. State that is damaged or from a later release is refused, never started
// afresh.
std::unique_ptr<StateStore> OpenSqliteStore(const std::string& folder, const std::string& flow);

// For looking, beside a running flow. Null if the flow has no state yet.
std::unique_ptr<StateStore> ViewSqliteStore(const std::string& folder, const std::string& flow);

// For runs that keep no state.
std::unique_ptr<StateStore> MakeMemoryStore();

// FOLDER/<flow><extension>, whatever the flow is called.
std::string StatePath(const std::string& folder, const std::string& flow, std::string_view extension);

}  // namespace millrace
