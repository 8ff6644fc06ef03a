#pragma once

// Regular expressions as they are written for java.util.regex.

#include <string>
#include <string_view>

#include "expr/regex.h"

namespace millrace {

// Respells what PCRE2 lacks or reads otherwise: \uXXXX, \p{Alpha} and its like, nested and intersected classes, the
// flags d, u and U, and CR as the end of a line. Throws Fault::kUsage.
Regex JavaRegex(std::string_view pattern);

// The same, but a mistake goes to `problems`, and the result is then the empty pattern.
Regex CompileJavaRegex(const ConfigNode& pattern, Problems& problems);

// A replacement with $1, ${name} and backslashes, as Regex::Replace takes it.
std::string JavaReplacement(std::string_view replacement, size_t group_count);

}  // namespace millrace
