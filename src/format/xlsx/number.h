#pragma once

// A sheet holds dates and times as numbers, and only the format in which a cell is shown tells them apart.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace millrace {

// What a number format makes of a number, as far as that changes its meaning.
struct NumberFormat {
  enum class Shows : uint8_t { kNumber, kDate, kTime, kDateAndTime, kDuration };

  static NumberFormat BuiltIn(int64_t id);
  static NumberFormat Parse(std::string_view code);

  Shows shows = Shows::kNumber;
  uint8_t digits = 0;  // For a format such as 00000, which keeps the zeros of a code.
};

// A count of days in ISO 8601, to the millisecond: a date, a date and a time, or a time. A duration has hours past 23.
// Nothing if the calendar has no such day.
std::optional<std::string> SerialAsText(double serial, NumberFormat::Shows shows, bool counts_from_1904);

// As a JSON number. A value that was entered has the fewest digits that give the same double. A formula's has 15, as
// a spreadsheet shows it, since the rest is the noise of binary arithmetic.
std::string NumberAsText(double number, bool is_computed);

}  // namespace millrace
