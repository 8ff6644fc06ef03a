#pragma once

#include <memory>
#include <vector>

#include "config/node.h"

namespace millrace {

// The entries of a text in the syntax of java.util.Properties, in order, with their values trimmed.
std::vector<ConfigNode> ParseJavaProperties(const std::shared_ptr<const ConfigFile>& file, Problems& problems);

}  // namespace millrace
