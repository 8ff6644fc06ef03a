#pragma once

#include <atomic>

#include "base/clock.h"

namespace millrace {

// A request to wind down, which every long wait listens to. Thread-safe.
class Stop {
 public:
  Stop();
  Stop(const Stop&) = delete;
  Stop& operator=(const Stop&) = delete;
  ~Stop();

  // Safe to call from a signal handler.
  void Request();
  bool requested() const { return requested_.load(std::memory_order_relaxed); }

  // Sleeps for `duration`, or until the descriptor `wake_on` is readable. False if a stop was requested.
  bool Sleep(Duration duration, int wake_on = -1) const;

 private:
  std::atomic<bool> requested_ = false;
  int event_;
};

}  // namespace millrace
