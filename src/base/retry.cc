#include "base/retry.h"

#include <algorithm>

#include "base/log.h"
#include "base/units.h"

namespace millrace {

Duration RetryPolicy::DelayAfter(int failures) const {
  Duration wait = delay;
  for (int failure = 1; failure < failures && wait < max_delay; ++failure) wait *= 2;
  return std::min(wait, std::max(delay, max_delay));
}

void Retry::WaitOrThrow(const Error& error) {
  if (error.fault() != Fault::kUnavailable || ++failures_ > policy_.retries) throw error;
  const Duration wait = policy_.DelayAfter(failures_);
  LogWarning("{}; retry {} of {} in {}", error.what(), failures_, policy_.retries, FormatDuration(wait));
  if (!stop_.Sleep(wait)) throw error;
}

}  // namespace millrace
