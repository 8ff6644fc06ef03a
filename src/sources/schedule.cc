#include "sources/schedule.h"

#include <fmt/core.h>

#include <ctime>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "expr/date_pattern.h"

namespace millrace {
namespace {

constexpr const char* kHint = "write minute, hour, day, month and weekday, as in \"*/15 8-18 * * mon-fri\"";

struct Range {
  std::string_view what;
  int lowest;
  int highest;
  std::string_view names;  // Three letters each, from the lowest.
};

[[noreturn]] void Refuse(std::string_view text, const Range& range) {
  throw Error(Fault::kUsage,
              fmt::format("{} is not a valid {}, from {} to {}", Quoted(text), range.what, range.lowest, range.highest),
              kHint);
}

int ParseNumber(std::string_view text, const Range& range) {
  for (size_t at = 0; at < range.names.size(); at += 3) {
    if (EqualsIgnoringCase(text, range.names.substr(at, 3))) return range.lowest + static_cast<int>(at / 3);
  }
  const int64_t number = ParseInteger(text).value_or(-1);
  if (number < range.lowest || number > range.highest) Refuse(text, range);
  return static_cast<int>(number);
}

bool IsWildcard(std::string_view text) { return text == "*" || text == "?"; }

std::bitset<64> ParseField(std::string_view text, const Range& range) {
  std::bitset<64> field;
  for (const std::string_view item : Split(text, ',')) {
    const std::vector<std::string_view> stepped = Split(item, '/');
    const std::vector<std::string_view> ends = Split(stepped[0], '-');
    if (stepped.size() > 2 || ends.size() > 2) Refuse(item, range);
    const int step = stepped.size() == 2 ? ParseNumber(stepped[1], {"step", 1, range.highest}) : 1;
    const int first = IsWildcard(stepped[0]) ? range.lowest : ParseNumber(ends[0], range);
    const bool open = IsWildcard(stepped[0]) || stepped.size() == 2;
    const int last = ends.size() == 2 ? ParseNumber(ends[1], range) : open ? range.highest : first;
    const int span = range.highest - range.lowest + 1;  // A range may wrap round, as 22-2 does.
    for (int i = 0; i <= (last - first + span) % span; i += step) {
      field.set(range.lowest + (first - range.lowest + i) % span);
    }
  }
  return field;
}

tm ClockAt(time_t time, const TimeZone* zone) {
  tm clock{};
  if (zone == nullptr) return *localtime_r(&time, &clock);
  const time_t offset = zone->OffsetAt(Timestamp(std::chrono::seconds(time))).count();
  time += offset;
  gmtime_r(&time, &clock);
  clock.tm_gmtoff = offset;
  return clock;
}

}  // namespace

Schedule::Schedule(std::string_view text, Sunday sunday) {
  std::vector<std::string_view> fields = Split(Trim(text), ' ');
  std::erase(fields, "");
  if (fields.size() == 7 && IsWildcard(fields.back())) fields.pop_back();  // Quartz's year.
  if (fields.size() == 5) fields.insert(fields.begin(), "0");
  if (fields.size() != 6) throw Error(Fault::kUsage, fmt::format("{} is not a schedule", Quoted(text)), kHint);

  const int first_weekday = sunday == Sunday::kOne ? 1 : 0;
  seconds_ = ParseField(fields[0], {"second", 0, 59});
  minutes_ = ParseField(fields[1], {"minute", 0, 59});
  hours_ = ParseField(fields[2], {"hour", 0, 23});
  days_ = ParseField(fields[3], {"day", 1, 31});
  months_ = ParseField(fields[4], {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"});
  weekdays_ = ParseField(fields[5], {"weekday", first_weekday, 7, "sunmontuewedthufrisat"}) >> first_weekday;
  if (weekdays_[7]) weekdays_.set(0);
  either_day_ = !IsWildcard(fields[3].substr(0, 1)) && !IsWildcard(fields[5].substr(0, 1));
  if (!Find(WallNow(), nullptr)) {
    throw Error(Fault::kUsage, fmt::format("the schedule {} never comes round", Quoted(text)));
  }
}

std::optional<WallTime> Schedule::Find(WallTime after, const TimeZone* zone) const {
  constexpr time_t kHorizon = time_t{9} * 366 * 24 * 3600;  // Two leap days can be eight years apart.
  const time_t start = std::chrono::system_clock::to_time_t(after) + 1;
  // Steps of an hour at most stay right when the clocks change.
  tm local = ClockAt(start - 1, zone);
  for (time_t time = start; time < start + kHorizon;) {
    const long offset_before = local.tm_gmtoff;
    local = ClockAt(time, zone);
    const bool day = days_[local.tm_mday];
    const bool weekday = weekdays_[local.tm_wday];
    const bool today = months_[local.tm_mon + 1] && (either_day_ ? day || weekday : day && weekday);
    const bool skipped_its_hour = local.tm_gmtoff > offset_before && hours_[(local.tm_hour + 23) % 24];
    if (today && skipped_its_hour) return std::chrono::system_clock::from_time_t(time);
    if (!today || !hours_[local.tm_hour]) {
      time += 3600 - local.tm_min * 60 - local.tm_sec;
    } else if (!minutes_[local.tm_min]) {
      time += 60 - local.tm_sec;
    } else if (!seconds_[local.tm_sec]) {
      ++time;
    } else {
      return std::chrono::system_clock::from_time_t(time);
    }
  }
  return std::nullopt;
}

}  // namespace millrace
