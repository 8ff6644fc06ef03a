#pragma once

// The `source:` of a native flow that reads from a service, and no folder.

#include "config/spec.h"
#include "engine/flow.h"
#include "storage/locator.h"

namespace millrace {

// Whether `source` has an `http` section, or a `uri` of that scheme.
bool ReadsPages(const Settings& source);

// Each sets the flow's source and how it is read, and refuses the keys that are for files. `settings` is the top level.
void PlanPages(const Settings& settings, Locator& locator, const Stop& stop, Flow& flow);
void PlanTopics(const Settings& settings, const Locator& locator, const Stop& stop, Flow& flow);

}  // namespace millrace
