#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "data/cell.h"
#include "expr/date_pattern.h"

namespace millrace::expr {

// A date or a timestamp, as its text had it. In a cell it is ISO 8601 text.
struct Moment {
  static Moment At(Timestamp time, std::chrono::seconds offset = {}) { return {time + offset, offset, true}; }

  Timestamp utc() const { return wall - offset.value_or(std::chrono::seconds(0)); }
  std::chrono::sys_days day() const { return std::chrono::floor<std::chrono::days>(wall); }

  Timestamp wall;                              // What the calendar and the clock showed.
  std::optional<std::chrono::seconds> offset;  // If the text had none, it counts as UTC.
  bool has_time = false;
};

// What a text turned out to be.
struct MomentReading {
  enum class Verdict { kRead, kNotADate, kNoSuchDay, kAmbiguousOrder, kShortYear, kUnknownZone };

  Verdict verdict = Verdict::kNotADate;
  Moment moment;
};

// Reads the spellings that can mean only one thing: 2025-03-04, 20250304, 4 Mar 2025, "March 4th, 2025", 13/03/2025,
// with or without a weekday before and a time after.
MomentReading ReadMoment(std::string_view text);

// The same, but throws Fault::kBadRecord with the cause.
Moment ParseMoment(std::string_view text);

// 2025-03-04, 2025-03-04T09:30:00Z or 2025-03-04T09:30:00.250+01:00. Throws Fault::kBadRecord outside the years 1
// to 9999.
Cell MomentCell(const Moment& moment, Arena& arena);

}  // namespace millrace::expr
