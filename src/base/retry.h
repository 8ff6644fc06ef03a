#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/stop.h"

namespace millrace {

// The one rule for trying again: the wait grows after each failure in a row, up to a ceiling.
struct RetryPolicy {
  int retries = 5;
  Duration delay = std::chrono::seconds(1);
  Duration max_delay = std::chrono::seconds(60);
  double factor = 2;

  // The wait after the given failure in a row, counted from 1.
  Duration DelayAfter(int64_t failures) const;
};

// Counts the failures in a row of one piece of work.
class Retry {
 public:
  Retry(RetryPolicy policy, const Stop& stop) : policy_(policy), stop_(stop) {}

  // Logs `error` and waits. Throws it instead if it is not Fault::kUnavailable, if the retries are used up, or if a
  // stop is requested.
  void WaitOrThrow(const Error& error);

  // Any progress starts the count again.
  void Progressed() { failures_ = 0; }

  template <typename Attempt>
  auto Run(Attempt&& attempt) {
    for (;;) {
      try {
        return attempt();
      } catch (const Error& error) {
        WaitOrThrow(error);
      }
    }
  }

 private:
  RetryPolicy policy_;
  const Stop& stop_;
  int failures_ = 0;
};

}  // namespace millrace
