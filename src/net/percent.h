#pragma once

#include <string>
#include <string_view>

namespace millrace {

// Spells as %XX every byte but letters, digits, "-._~" and those in `kept`.
std::string PercentEncode(std::string_view text, std::string_view kept = {});

// Escapes only the "%" signs that PercentDecode would take for escapes, which leaves a path easy to read.
std::string EscapePercentSigns(std::string_view text);

// A "%" that starts no escape stays, and so does "+".
std::string PercentDecode(std::string_view text);

}  // namespace millrace
