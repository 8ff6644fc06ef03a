#pragma once

#include "engine/component.h"
#include "engine/source.h"
#include "format/read_options.h"

namespace millrace {

const Spec& HttpSourceSpec();

// The pages of an API, each of which is read as `read` says. Reports mistakes to the settings' problems.
SourcePlan PlanHttpSource(const ConfigNode& url, const Settings& settings, const ReadOptions& read,
                          const BuildContext& context);

}  // namespace millrace
