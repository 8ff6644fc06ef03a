#include "base/java.h"

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cmath>

#include "base/checksum.h"

namespace millrace {

std::string JavaDouble(double number, bool single_precision) {
  if (!std::isfinite(number)) return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
  const bool is_plain = number == 0 || (std::abs(number) >= 1e-3 && std::abs(number) < 1e7);
  const std::chars_format format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 64> room{};
  const char* end = single_precision ? std::to_chars(room.begin(), room.end(), static_cast<float>(number), format).ptr
                                     : std::to_chars(room.begin(), room.end(), number, format).ptr;
  const std::string_view text(room.data(), end);
  const std::string_view digits = text.substr(0, text.find('e'));
  const std::string_view point = digits.find('.') == std::string_view::npos ? ".0" : "";
  if (is_plain) return fmt::format("{}{}", digits, point);
  return fmt::format("{}{}E{}", digits, point, std::strtol(digits.end() + 1, nullptr, 10));
}

int64_t EpochMillis(WallTime time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

std::string RandomUuid() {
  const std::string hex = RandomToken() + RandomToken();
  return fmt::format("{}-{}-4{}-{}{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(13, 3), "89ab"[hex[16] % 4],
                     hex.substr(17, 3), hex.substr(20));
}

}  // namespace millrace
