#include "expr/moment.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace millrace::expr {

Moment ParseMoment(std::string_view text) {
  using Verdict = MomentReading::Verdict;
  const MomentReading reading = ReadMoment(text);
  const auto refusal = [&](std::string_view cause, const char* hint) {
    return Error(Fault::kBadRecord, fmt::format("{} {}", Quoted(text), cause), hint);
  };
  switch (reading.verdict) {
    case Verdict::kRead:
      return reading.moment;
    case Verdict::kNoSuchDay:
      throw refusal("names a day or a time that does not exist", "");
    case Verdict::kAmbiguousOrder:
      throw refusal("could have the day first or the month first",
                    "say which with a pattern, as in parse_date(x, 'd/M/yyyy') or parse_date(x, 'M/d/yyyy')");
    case Verdict::kShortYear:
      throw refusal("has a year of two digits", "say where it stands with a pattern, as in parse_date(x, 'd/M/yy')");
    case Verdict::kUnknownZone:
      throw refusal("names its time zone by letters, which several zones may share",
                    "take the letters out with replace(), and give the zone, as in timestamp(x, 'America/Chicago')");
    case Verdict::kNotADate:
      break;
  }
  throw refusal("is not a date",
                "give its pattern to parse_date or parse_timestamp; for a count of seconds, from_epoch");
}

}  // namespace millrace::expr
