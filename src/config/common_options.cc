#include "config/common_options.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace {

size_t ReadCount(const Settings& settings, std::string_view name, int64_t most) {
  const int64_t count = settings.Integer(name);
  if (count >= 1 && count <= most) return count;
  settings.Refuse(name, fmt::format("{} cannot be {}", name, count), fmt::format("a number from 1 to {}", most));
  return 1;
}

RetryPolicy ReadRetryPolicy(const Settings& settings) {
  constexpr int64_t kMostRetries = INT32_MAX - 1;  // The failures are one more, and are counted in an int.
  return {.retries = static_cast<int>(std::min(settings.Integer("retries"), kMostRetries)),
          .delay = settings.Interval("retry_delay")};
}

}  // namespace millrace
