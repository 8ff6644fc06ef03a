#pragma once

// When a call has failed, and for how long its endpoint then takes no more.

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "dialects/wso2/mediators/compiler.h"

namespace millrace::wso2 {

// Synapse's error codes.
inline constexpr int kConnectionFailed = 101503;
inline constexpr int kTimedOut = 101504;
inline constexpr int kConnectionClosed = 101505;
inline constexpr int kSuspended = 303001;
inline constexpr int kCallFailed = 401002;

struct FailurePolicy {
  Duration timeout = std::chrono::seconds(120);

  std::optional<std::vector<int64_t>> suspend_codes;  // Unset: those of connections.
  Duration first_suspension = std::chrono::seconds(30);
  double progression = 1;
  Duration longest_suspension = std::chrono::hours(24);

  std::vector<int64_t> tolerated_codes{kTimedOut, kConnectionClosed};
  int64_t tolerated_failures = 0;  // With those codes, since the last success.
};

// From the <timeout>, <suspendOnFailure> and <markForSuspension> in `target`.
FailurePolicy ReadFailurePolicy(const Element& target, Compiler& compiler);

// What the workers that call one endpoint know of it. Thread-safe.
class EndpointHealth {
 public:
  bool IsSuspended();
  void NoteSuccess();
  void NoteFailure(int code, const FailurePolicy& policy);

 private:
  std::mutex mutex_;
  Instant suspended_until_;
  Duration last_suspension_{};
  int64_t failures_ = 0;
};

}  // namespace millrace::wso2
