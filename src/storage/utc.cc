#include "storage/utc.h"

#include <algorithm>
#include <array>
#include <ctime>

namespace millrace {

std::optional<WallTime> ParseUtc(std::string_view text, const char* pattern) {
  constexpr time_t kLatest = std::chrono::floor<std::chrono::seconds>(WallTime::duration::max()).count();
  std::tm parts{};
  if (strptime(std::string(text).c_str(), pattern, &parts) == nullptr) return std::nullopt;
  return std::chrono::system_clock::from_time_t(std::clamp<time_t>(timegm(&parts), 0, kLatest));
}

std::string FormatUtc(WallTime time, const char* pattern) {
  const time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

}  // namespace millrace
