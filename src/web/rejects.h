#pragma once

#include <string>

#include "engine/flow.h"

namespace millrace::web {

// The reject files of a flow, from the newest.
Value ListRejectFiles(const Flow& flow);

// Throws Fault::kNotFound unless `name` is a reject file below the flow's reject folder.
Location LocateRejectFile(const Flow& flow, const std::string& name);

// Its records, grouped by their reason without the values and numbers in it, with a few examples of each.
Value GroupRejects(const Location& file);

}  // namespace millrace::web
