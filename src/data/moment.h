#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "data/cell.h"

namespace millrace {

// A date or a timestamp, as its text had it. In a cell it is ISO 8601 text.
struct Moment {
  using Time = std::chrono::sys_time<std::chrono::microseconds>;

  static Moment At(Time time, std::chrono::seconds offset = {}) { return {time + offset, offset, true}; }

  Time utc() const { return wall - offset.value_or(std::chrono::seconds(0)); }
  std::chrono::sys_days day() const { return std::chrono::floor<std::chrono::days>(wall); }
  bool is_in_range() const;  // The years 1 to 9999.

  Time wall;                                   // What the calendar and the clock showed.
  std::optional<std::chrono::seconds> offset;  // If the text had none, it counts as UTC.
  bool has_time = false;
};

// What a text turned out to be.
struct MomentReading {
  enum class Verdict { kRead, kNotADate, kNoSuchDay, kAmbiguousOrder, kShortYear, kUnknownZone };

  Verdict verdict = Verdict::kNotADate;
  Moment moment;
  std::string_view fraction;  // All the digits of the second's fraction, of which `moment` holds six.
};

// Of the parts of a date such as 03/04/05.
enum class DateOrder { kUnstated, kDayFirst, kMonthFirst, kYearFirst };

// Reads the spellings that can mean only one thing: 2025-03-04, 20250304, 4 Mar 2025, "March 4th, 2025", 13/03/2025,
// with or without a weekday before and a time after. A stated order decides 03/04/2025, rules out its opposite, and
// admits years of two digits, as 1969 to 2068.
MomentReading ReadMoment(std::string_view text, DateOrder order = DateOrder::kUnstated);

// 2025-03-04, 2025-03-04T09:30:00Z or 2025-03-04T09:30:00.250+01:00. Throws Fault::kBadRecord if it is out of range.
Cell MomentCell(const Moment& moment, Arena& arena);

}  // namespace millrace
