#pragma once

#include <optional>
#include <string>

#include "expr/javascript.h"
#include "expr/jsc/api.h"

namespace millrace::jsc {

// Ends a script that passes its limits. JavaScriptCore calls back after every slice of processor time.
class Watchdog {
 public:
  Watchdog(JSContextRef context, ScriptLimits limits);

  // A run lies between these two, which hold the context's lock.
  void Enter();
  void Leave();

  // The limit that was passed, as a message. Once there is one, the context is of no further use.
  const std::optional<std::string>& verdict() const { return verdict_; }

 private:
  static bool OnSlice(JSContextRef context, void* self);
  void Arm();
  void CheckTime();
  void CheckMemory();

  JSContextRef context_;
  ScriptLimits limits_;
  std::optional<Duration> started_;  // On the thread's processor clock. Most runs end before anyone needs to read it.
  Instant next_memory_check_;
  uint64_t resident_when_measured_ = 0;
  std::optional<std::string> verdict_;
};

}  // namespace millrace::jsc
