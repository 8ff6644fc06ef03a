#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace millrace {

// A moment from the year 1 to 9999, which is more than a WallTime can hold.
using Timestamp = std::chrono::time_point<std::chrono::system_clock, std::chrono::microseconds>;

// The rules by which the clocks of a place differ from UTC. Cheap to copy, and thread-safe.
class TimeZone {
 public:
  // Takes what DatePattern does. Throws Fault::kUsage.
  explicit TimeZone(std::string_view name);

  std::chrono::seconds OffsetAt(Timestamp time) const;

  // The offset when the clocks there show `wall`. Of an hour that repeats, the second counts.
  std::chrono::seconds OffsetAtWall(Timestamp wall) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

// A pattern in the style of Java's SimpleDateFormat, such as "yyyy-MM-dd'T'HH:mm:ssXXX", in a time zone. Names of
// months and days are English. Cheap to copy, and thread-safe. The first one that is made starts ICU.
class DatePattern {
 public:
  static constexpr std::string_view kLocalZone = "local";  // This machine's.

  // `zone` is a name such as "Europe/Paris", or an offset such as "+02:00". Throws Fault::kUsage if either is wrong.
  explicit DatePattern(std::string_view pattern, std::string_view zone = "UTC");

  std::string Format(Timestamp time) const;
  std::string Format(WallTime time) const { return Format(std::chrono::floor<std::chrono::microseconds>(time)); }
  std::string Format(Timestamp time, std::chrono::seconds offset) const;  // In place of the zone.

  // Nothing unless all of `text` fits the pattern and names a day that exists. An offset in it overrides the zone.
  // `offset` gets the one that applied. "yy" is a year from 1969 to 2068.
  std::optional<Timestamp> Parse(std::string_view text, std::chrono::seconds* offset = nullptr) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace millrace
