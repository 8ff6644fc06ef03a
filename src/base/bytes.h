#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

namespace millrace {

// In UTF-8.
inline bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }
inline size_t CountCharacters(std::string_view text) { return std::ranges::count_if(text, StartsCharacter); }

// Two for each byte, in lower case.
std::string HexDigits(std::span<const unsigned char> bytes);
std::string HexDigits(std::string_view bytes);

}  // namespace millrace
