#pragma once

#include <string>
#include <vector>

#include "dialects/flume/headers.h"
#include "dialects/flume/properties.h"
#include "engine/step.h"

namespace millrace::flume {

// The step that puts a source's events on its channels, with a branch for each of `channels`.
StepPlan PlanSelector(const Properties& source, const std::vector<ConfigNode>& channels, const HeaderRecipe& headers);

// The step that deals a channel's events out in turn, to this many branches.
StepPlan PlanSharing(size_t branches);

// The index of `name` in `listed`. If it is not there, that is reported, with `list` as the key that lacks it.
std::optional<size_t> FindListed(const ConfigNode& name, const std::vector<ConfigNode>& listed, std::string_view list,
                                 Problems& problems);

}  // namespace millrace::flume
