#pragma once

// Text in UTF-8, where a character is a code point. Everything here takes any bytes, and needs no padding.

#include <cstddef>
#include <string>
#include <string_view>

namespace millrace {

bool IsUtf8(std::string_view bytes);

// For people: `bytes` if they are UTF-8, else with all but ASCII spelled as in \xe9. It cannot be turned back.
std::string AsUtf8(std::string_view bytes);

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

inline std::string_view WithoutByteOrderMark(std::string_view text) {
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

inline bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }
size_t CountCharacters(std::string_view text);

// That many, or as many as there are.
std::string_view FirstCharacters(std::string_view text, size_t count);

// The longest start that has at most that many bytes and splits no character.
std::string_view FirstBytes(std::string_view text, size_t most);

}  // namespace millrace
