#include "engine/rotation_names.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "storage/path.h"

namespace millrace {
namespace {

// Without a number or a date at its end, and what sets that off.
std::string_view WithoutStamp(std::string_view name) {
  constexpr std::string_view kSeparators = "._-";
  const size_t own_name = name.size() - NameOf(name).size();
  for (size_t at = std::max(name.find_last_not_of("0123456789T:._-") + 1, own_name + 1); at + 1 < name.size(); ++at) {
    const bool starts_stamp = name[at + 1] >= '0' && name[at + 1] <= '9';
    if (starts_stamp && kSeparators.find(name[at]) != std::string_view::npos) return name.substr(0, at);
  }
  return name;
}

}  // namespace

std::string_view WithoutRotationSuffix(std::string_view name) {
  if (StemOf(name) != NameOf(name) && (name.ends_with(".old") || name.ends_with(".bak"))) {
    return name.substr(0, name.size() - ExtensionOf(name).size());
  }
  return WithoutStamp(name);
}

std::pair<WallTime, int64_t> RotationOrder(std::string_view name, const FileStat& stat) {
  constexpr size_t kLongestCount = 4;  // A longer number is a date, and those rise.
  const std::string_view ending = name.substr(name.rfind('.') + 1);
  return {stat.modified, ending.size() <= kLongestCount ? -ParseInteger(ending).value_or(0) : 0};
}

bool IsCompressedName(std::string_view name) {
  constexpr std::array kExtensions{".gz", ".zst", ".bz2", ".xz", ".zip"};
  return std::ranges::any_of(kExtensions,
                             [&](const char* each) { return EqualsIgnoringCase(ExtensionOf(name), each); });
}

std::string Unrotated(std::string_view name) {
  if (const std::string_view base = WithoutRotationSuffix(name); base != name) return std::string(base);
  const std::string_view extension = ExtensionOf(name);
  return std::string(WithoutStamp(name.substr(0, name.size() - extension.size()))).append(extension);
}

bool IsNumberedSibling(std::string_view name, std::string_view origin) {
  constexpr size_t kShortestDate = 6;
  const char separator = *std::ranges::mismatch(name, origin).in1;
  return (separator == '-' || separator == '_') && name.size() - origin.size() <= kShortestDate;
}

}  // namespace millrace
