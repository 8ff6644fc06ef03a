#include "net/percent.h"

#include <fmt/core.h>

#include <cctype>

namespace millrace {
namespace {

bool StartsWithEscape(std::string_view text) {
  const auto is_hex = [](char c) { return std::isxdigit(static_cast<unsigned char>(c)) != 0; };
  return text.size() >= 3 && text[0] == '%' && is_hex(text[1]) && is_hex(text[2]);
}

}  // namespace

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

std::string EscapePercentSigns(std::string_view text) {
  std::string escaped;
  for (; !text.empty(); text.remove_prefix(1)) escaped += StartsWithEscape(text) ? "%25" : text.substr(0, 1);
  return escaped;
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const bool escape = StartsWithEscape(text);
    decoded += escape ? static_cast<char>(std::stoi(std::string(text.substr(1, 2)), nullptr, 16)) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

}  // namespace millrace
