#pragma once

#include <string>

namespace millrace {

// A JSON Schema for flow files, for editors. `check` knows more: expressions, and which options go together.
std::string FlowSchema();

}  // namespace millrace
