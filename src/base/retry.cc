#include "base/retry.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/units.h"

namespace millrace {

Duration RetryPolicy::DelayAfter(int64_t failures) const {
  const auto wait = delay * std::min(std::pow(factor, std::max<int64_t>(failures - 1, 0)), 1e18);
  const Duration ceiling = std::max(delay, max_delay);
  return wait < ceiling ? std::chrono::duration_cast<Duration>(wait) : ceiling;
}

void Retry::WaitOrThrow(const Error& error) {
  if (error.fault() != Fault::kUnavailable || ++failures_ > policy_.retries) throw error;
  const Duration wait = policy_.DelayAfter(failures_);
  LogWarning("{}; retry {} of {} in {}", error.what(), failures_, policy_.retries, FormatDuration(wait));
  if (!stop_.Sleep(wait)) throw error;
}

}  // namespace millrace
