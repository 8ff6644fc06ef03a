#include "base/utf8.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

namespace millrace {

bool IsUtf8(std::string_view bytes) { return bytes.empty() || simdjson::validate_utf8(bytes); }

std::string AsUtf8(std::string_view bytes) {
  if (IsUtf8(bytes)) return std::string(bytes);
  std::string text;
  for (const char byte : bytes) {
    const auto code = static_cast<unsigned char>(byte);
    text += code < 0x80 ? std::string(1, byte) : fmt::format("\\x{:02x}", code);
  }
  return text;
}

size_t CountCharacters(std::string_view text) { return std::ranges::count_if(text, StartsCharacter); }

std::string_view FirstCharacters(std::string_view text, size_t count) {
  return {text.begin(), std::ranges::find_if(text, [&](char byte) { return StartsCharacter(byte) && count-- == 0; })};
}

std::string_view FirstBytes(std::string_view text, size_t most) {
  constexpr size_t kMostContinuations = 3;
  size_t size = std::min(text.size(), most);
  while (size > 0 && size < text.size() && most - size < kMostContinuations && !StartsCharacter(text[size])) --size;
  return text.substr(0, size);
}

}  // namespace millrace
