#include "net/percent.h"

#include <fmt/core.h>

#include <cctype>

namespace millrace {

std::string PercentEncode(std::string_view text, std::string_view kept) {
  const std::string plain = std::string("-._~").append(kept);
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || plain.find(c) != std::string::npos) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

}  // namespace millrace
