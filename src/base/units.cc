#include "base/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "base/text.h"

namespace millrace {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr std::array<Unit, 5> kTimeUnits{{{"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}}};
constexpr std::array<Unit, 10> kSizeUnits{{{"", 1},
                                           {"B", 1},
                                           {"KB", 1e3},
                                           {"MB", 1e6},
                                           {"GB", 1e9},
                                           {"TB", 1e12},
                                           {"KiB", 0x1p10},
                                           {"MiB", 0x1p20},
                                           {"GiB", 0x1p30},
                                           {"TiB", 0x1p40}}};
constexpr double kLargest = 0x1p61;  // Leaves room to add it to a point in time.

// Consumes a number and its unit from the front of `text`.
std::optional<double> TakeQuantity(std::string_view& text, std::span<const Unit> units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc() || !(number >= 0)) return std::nullopt;
  text.remove_prefix(end - text.data());
  const std::string_view name = text.substr(0, text.find_first_of("0123456789"));
  text.remove_prefix(name.size());
  for (const Unit& unit : units) {
    if (EqualsIgnoringCase(Trim(name), unit.name)) return number * unit.factor;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Duration> ParseDuration(std::string_view text) {
  text = Trim(text);
  if (text == "0") return Duration::zero();
  double total = 0;
  do {
    const std::optional<double> part = TakeQuantity(text, kTimeUnits);
    if (!part) return std::nullopt;
    total += *part;
  } while (!text.empty());
  return total < kLargest ? std::optional(Duration(std::llround(total))) : std::nullopt;
}

std::optional<uint64_t> ParseSize(std::string_view text) {
  text = Trim(text);
  const std::optional<double> bytes = TakeQuantity(text, kSizeUnits);
  if (!bytes || !text.empty() || *bytes >= kLargest) return std::nullopt;
  return std::llround(*bytes);
}

std::string FormatDuration(Duration duration) {
  const double seconds = Seconds(duration);
  if (seconds < 0.9995) return fmt::format("{:.0f}ms", seconds * 1000);
  if (seconds < 59.5) return fmt::format("{:.3g}s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string FormatSize(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  auto scaled = static_cast<double>(bytes);
  for (const char* unit : {"kB", "MB", "GB"}) {
    scaled /= 1000;
    if (scaled < 999.5) return fmt::format("{:.3g} {}", scaled, unit);
  }
  return fmt::format("{:.1f} TB", scaled / 1000);
}

}  // namespace millrace
