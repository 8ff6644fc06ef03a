#pragma once

// Unicode's full mappings, the same in every language: "ß" in upper case is "SS". Each throws Fault::kBadRecord if the
// result would be too long to hold.

#include <string>
#include <string_view>

namespace millrace {

std::string UpperCase(std::string_view utf8);
std::string LowerCase(std::string_view utf8);

// The same for two texts that differ only in case.
std::string FoldedCase(std::string_view utf8);

}  // namespace millrace
