#include "base/bytes.h"

namespace millrace {

std::string HexDigits(std::span<const unsigned char> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string digits;
  digits.reserve(2 * bytes.size());
  for (const unsigned char byte : bytes) digits.append({kDigits[byte / 16], kDigits[byte % 16]});
  return digits;
}

std::string HexDigits(std::string_view bytes) {
  return HexDigits({reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()});
}

}  // namespace millrace
