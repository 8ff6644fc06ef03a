#pragma once

// Text on its way in and out, for dialects whose originals substitute where millrace would refuse.

#include <string>
#include <string_view>

namespace millrace {

// With U+FFFD for each sequence that is not valid.
std::string RepairUtf8(std::string bytes);

// The size of `bytes` without a character that is cut off at its end.
size_t WholeCharacters(std::string_view bytes);

}  // namespace millrace
