#pragma once

// The `source:` of a native flow that reads the pages of an API, and no folder.

#include "config/spec.h"
#include "engine/flow.h"
#include "storage/locator.h"

namespace millrace {

// Whether `source` has an `http` section, or a `uri` of that scheme.
bool ReadsPages(const Settings& source);

// Sets the flow's source, and the format of its pages. Refuses the keys that are for files.
void PlanPages(const Settings& settings, Locator& locator, const Stop& stop, Flow& flow);

}  // namespace millrace
