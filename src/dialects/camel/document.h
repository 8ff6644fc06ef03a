#pragma once

#include "config/node.h"

namespace millrace::camel {

// Reads a route file in either syntax as the list that YAML would give, with its keys in camel case and its
// {{placeholders}} filled in. After a syntax error the result is a null node.
ConfigNode ReadDocument(const ConfigFile& file, Problems& problems);

}  // namespace millrace::camel
