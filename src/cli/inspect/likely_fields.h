#pragma once

#include <string_view>

#include "config/node.h"

namespace millrace {

// The `fields` of text whose values stand in columns below their names, with spaces between. Empty for any other text.
ConfigNode FindLikelyFields(std::string_view head);

}  // namespace millrace
