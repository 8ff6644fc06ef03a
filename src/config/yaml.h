#pragma once

#include <string>

#include "config/node.h"

namespace millrace {

// Reads YAML, and so JSON. ${env:NAME} and ${file:PATH} in a value are replaced; a relative PATH starts at `folder`.
// After a syntax error the result is a null node.
ConfigNode ParseYaml(ConfigFile file, const std::string& folder, Problems& problems);

// The same with nothing replaced: for data, and for a dialect in which ${...} means something else.
ConfigNode ParseYamlAsWritten(ConfigFile file, Problems& problems);

}  // namespace millrace
