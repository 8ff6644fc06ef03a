#pragma once

// The hidden files in which outputs keep bytes that are not yet published.

#include <set>
#include <string>

#include "state/cluster.h"
#include "storage/storage.h"

namespace millrace {

// What the names of one output's files start with. `lane` is null outside a cluster, here and below.
std::string ScratchPrefix(const std::string& token, const Lane* lane);

std::string NewScratchName(const std::string& prefix, const Lane* lane);

// Removes the output's files but for those to `keep`, and those of a node that has taken the lane over from us.
void RemoveLeftovers(const Location& folder, const std::string& prefix, const Lane* lane,
                     const std::set<std::string>& keep = {});

}  // namespace millrace
