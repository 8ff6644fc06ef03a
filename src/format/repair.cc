#include "format/repair.h"

#include <unicode/unistr.h>

#include "base/utf8.h"

namespace millrace {

std::string RepairUtf8(std::string bytes) {
  if (IsUtf8(bytes)) return bytes;
  std::string text;
  return icu::UnicodeString::fromUTF8(bytes).toUTF8String(text);
}

size_t WholeCharacters(std::string_view bytes) {
  for (size_t back = 1; back <= std::min<size_t>(bytes.size(), 3); ++back) {
    const auto byte = static_cast<uint8_t>(bytes[bytes.size() - back]);
    if (U8_IS_TRAIL(byte)) continue;
    return static_cast<size_t>(U8_COUNT_TRAIL_BYTES(byte)) >= back ? bytes.size() - back : bytes.size();
  }
  return bytes.size();
}

}  // namespace millrace
