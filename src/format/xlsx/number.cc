#include "format/xlsx/number.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>

#include "base/text.h"

namespace millrace {
namespace {

using Shows = NumberFormat::Shows;

constexpr int64_t kMillisecondsInADay = 86'400'000;

// The part of a format for positive numbers, in lower case, without its literal text, colours, conditions and locales.
// A unit of elapsed time, such as [h], leaves a [.
std::string CodesOf(std::string_view format) {
  std::string codes;
  for (size_t at = 0; at < format.size() && format[at] != ';'; ++at) {
    const char byte = format[at];
    if (byte == '\\' || byte == '_' || byte == '*') {
      ++at;
    } else if (byte == '"' || byte == '[') {
      const size_t end = std::min(format.find(byte == '[' ? ']' : '"', at + 1), format.size());
      const std::string_view inside = format.substr(at + 1, end - at - 1);
      if (byte == '[' && !inside.empty() && inside.find_first_not_of("hmsHMS") == std::string_view::npos) codes += '[';
      at = end;
    } else {
      codes += byte;
    }
  }
  return ReplaceAll(AsciiLower(codes), "general", "");
}

std::string Clock(int64_t milliseconds) {
  const int64_t seconds = milliseconds / 1000;
  const std::string text = fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  return milliseconds % 1000 == 0 ? text : fmt::format("{}.{:03}", text, milliseconds % 1000);
}

}  // namespace

// ECMA-376, part 1, 18.8.30. The ids from 27 are East Asian, and those from 71 Thai.
NumberFormat NumberFormat::BuiltIn(int64_t id) {
  const auto in = [&](int64_t first, int64_t last) { return id >= first && id <= last; };
  if (id == 46 || id == 79) return {Shows::kDuration};
  if (id == 22 || id == 77) return {Shows::kDateAndTime};
  if (in(18, 21) || in(32, 33) || in(45, 47) || in(75, 80)) return {Shows::kTime};
  if (in(14, 17) || in(27, 36) || in(50, 58) || in(71, 81)) return {Shows::kDate};
  return {};
}

NumberFormat NumberFormat::Parse(std::string_view code) {
  constexpr size_t kLongestCode = 32;
  if (code.size() > 1 && code.size() <= kLongestCode && code.find_first_not_of('0') == std::string_view::npos) {
    return {.digits = static_cast<uint8_t>(code.size())};
  }
  const std::string codes = CodesOf(code);
  const auto has = [&](const char* letters) { return codes.find_first_of(letters) != std::string::npos; };
  if (has("[")) return {Shows::kDuration};
  // Letters beside the places of digits are a unit that lacks its quotes, as in 0.0 km. Zeros may follow seconds.
  if (has("#?") || (has("0") && codes.find("s.0") == std::string::npos)) return {};
  if (has("hs")) return {has("yd") ? Shows::kDateAndTime : Shows::kTime};
  return {has("ymd") ? Shows::kDate : Shows::kNumber};
}

std::optional<std::string> SerialAsText(double serial, Shows shows, bool counts_from_1904) {
  using namespace std::chrono;
  constexpr double kBeyondAnyDate = 1e7;
  if (std::abs(serial) > kBeyondAnyDate) return std::nullopt;
  const milliseconds since_epoch(std::llround(serial * kMillisecondsInADay));
  const days day = floor<days>(since_epoch);
  const int64_t time = (since_epoch - day).count();
  if (shows == Shows::kDuration || (shows == Shows::kTime && day.count() < 0)) {
    return (since_epoch.count() < 0 ? "-" : "") + Clock(std::abs(since_epoch.count()));
  }
  if (day.count() == 0 && (shows == Shows::kTime || !counts_from_1904)) return Clock(time);

  // Excel counts a 29 February 1900, which there never was. It has no earlier days than that year's; other programs do.
  constexpr int kFalseLeapDay = 60;
  if (!counts_from_1904 && day.count() == kFalseLeapDay) return std::nullopt;
  const bool is_before_it = day.count() > 0 && day.count() < kFalseLeapDay;
  const sys_days epoch = counts_from_1904 ? 1904y / January / 1 : 1899y / December / (is_before_it ? 31 : 30);
  const year_month_day date(epoch + day);
  if (date.year() < 1y || date.year() > 9999y) return std::nullopt;
  const std::string text = fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  return shows == Shows::kDate && time == 0 ? text : text + "T" + Clock(time);
}

std::string NumberAsText(double number, bool is_computed) {
  if (number == 0) return "0";
  char text[64];
  if (is_computed) {
    constexpr int kDigitsShown = 15;
    std::from_chars(text, std::to_chars(text, std::end(text), number, std::chars_format::general, kDigitsShown).ptr,
                    number);
  }
  // With an exponent only where JavaScript has one.
  const bool is_plain = std::abs(number) >= 1e-6 && std::abs(number) < 1e21;
  const std::chars_format form = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  return {text, std::to_chars(text, std::end(text), number, form).ptr};
}

}  // namespace millrace
