#pragma once

#include <mutex>
#include <set>
#include <string>

#include "base/log.h"

namespace millrace {

// A folder is listed at every poll, so what is wrong in it is said once, and for only so many entries. Thread-safe.
class ListingWarnings {
 public:
  void Warn(const std::string& message) {
    constexpr size_t kMostWarnings = 100;
    const std::lock_guard lock(mutex_);
    if (given_.size() < kMostWarnings && given_.insert(message).second) Log(LogLevel::kWarning, message);
  }

 private:
  std::mutex mutex_;
  std::set<std::string> given_;
};

}  // namespace millrace
