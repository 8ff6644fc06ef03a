#pragma once

// The ways in which a value is cut into parts.

#include <string>
#include <string_view>
#include <vector>

#include "dialects/camel/language/language.h"
#include "expr/regex.h"

namespace millrace::camel {

Formula CompileTokenize(const Phrase& phrase);

// The items of a list, the entries of a map, or a string cut at the delimiter, unless that is empty. Null has no parts,
// and anything else is one.
std::vector<Object> PartsOf(const Object& value, std::string_view delimiter);

// Keeps empty parts, but for one before an empty match at the start.
std::vector<std::string> SplitAtPattern(std::string_view text, const Regex& pattern);

}  // namespace millrace::camel
