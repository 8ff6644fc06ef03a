#pragma once

// Regular expressions as they are written for java.util.regex.

#include <string>
#include <string_view>

#include "expr/regex.h"

namespace millrace {

// Respells what PCRE2 lacks or reads otherwise: \uXXXX, \p{Alpha} and its like, nested and intersected classes, the
// flags d, u and U, and CR as the end of a line. Throws Fault::kUsage.
Regex JavaRegex(std::string_view pattern);

// A replacement with $1, ${name} and backslashes, as Regex::Replace takes it.
std::string JavaReplacement(std::string_view replacement, size_t group_count);

}  // namespace millrace
