#pragma once

#include <bitset>
#include <optional>
#include <string_view>

#include "base/clock.h"

namespace millrace {

class TimeZone;

// A cron schedule in local time: minute, hour, day, month and weekday, or six fields with the second first.
class Schedule {
 public:
  // The number that stands for Sunday: 0 (or 7) in cron, 1 in Quartz.
  enum class Sunday { kZero, kOne };

  // Throws Fault::kUsage, also for a schedule that never comes round.
  explicit Schedule(std::string_view text, Sunday sunday = Sunday::kZero);

  // By the clocks of `zone`, if there is one.
  WallTime NextAfter(WallTime time, const TimeZone* zone = nullptr) const { return *Find(time, zone); }

 private:
  using Field = std::bitset<64>;

  std::optional<WallTime> Find(WallTime after, const TimeZone* zone) const;

  Field seconds_, minutes_, hours_, days_, months_, weekdays_;
  bool either_day_ = false;  // Both kinds of day are restricted, and then cron takes a day that fits either.
};

}  // namespace millrace
