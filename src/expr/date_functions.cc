#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/spec.h"
#include "expr/function.h"

namespace millrace::expr {
namespace {

namespace chrono = std::chrono;
using namespace std::chrono_literals;
using chrono::microseconds;

constexpr int64_t kYearsThereAre = 10'000;

// A count of months, or else a fixed length.
struct Unit {
  std::string_view name;
  int64_t months;
  microseconds length;
};

constexpr Unit kUnits[] = {{"year", 12, {}},     {"quarter", 3, {}}, {"month", 1, {}},
                           {"week", 0, 7 * 24h}, {"day", 0, 24h},    {"hour", 0, 1h},
                           {"minute", 0, 1min},  {"second", 0, 1s},  {"millisecond", 0, 1ms}};

Unit UnitOf(const Arguments& arguments) {
  const std::string name = AsciiLower(arguments.FixedText(0));
  std::vector<std::string_view> names;
  for (const Unit& unit : kUnits) {
    if (name == unit.name || name == std::string(unit.name) + "s") return unit;
    names.push_back(unit.name);
  }
  throw Error(Fault::kUsage, fmt::format("{} is not a unit of time", Quoted(name)), SuggestName(name, names));
}

// Patterns that are valid, but that people write when they mean another.
void RefuseCommonSlips(std::string_view pattern) {
  std::string letters;
  const std::vector<std::string_view> parts = Split(pattern, '\'');
  for (size_t i = 0; i < parts.size(); i += 2) letters += parts[i];
  const auto has = [&](std::string_view any) { return letters.find_first_of(any) != std::string::npos; };
  const char* slip = has("%")                                    ? "a % stands for itself"
                     : has("Y") && !has("w")                     ? "Y is the year of the week, and y the year"
                     : has("D") && has("M")                      ? "D is the day of the year, and d of the month"
                     : has("m") && has("yd") && !has("MLDEHhkK") ? "m is the minute, and M the month"
                     : letters.find("H:M") != std::string::npos  ? "M is the month, and m the minute"
                     : has("hK") && !has("a")                    ? "h is the hour from 1 to 12, and H from 0 to 23"
                                                                 : nullptr;
  if (slip == nullptr) return;
  throw Error(Fault::kUsage, fmt::format("in the pattern {}, {}", Quoted(pattern), slip),
              "a pattern such as 'yyyy-MM-dd HH:mm:ss' or 'M/d/yyyy h:mm a'");
}

// From the second argument, in the zone of the third.
DatePattern PatternOf(const Arguments& arguments) {
  const std::string_view pattern = arguments.FixedText(1);
  RefuseCommonSlips(pattern);
  const DatePattern in_utc(pattern);  // First, so that a mistake in it is not shown at the zone.
  return arguments.size() > 2 ? DatePattern(pattern, arguments.FixedText(2)) : in_utc;
}

Moment DateOf(const Moment& moment) { return {.wall = moment.day()}; }

chrono::year_month_day CalendarOf(const Call& call) { return call.moment(0).day(); }

chrono::hh_mm_ss<microseconds> ClockOf(const Call& call) {
  const Moment moment = call.moment(0);
  return chrono::hh_mm_ss(moment.wall - moment.day());
}

int64_t MonthsSinceYearZero(const Moment& moment) {
  const chrono::year_month_day date(moment.day());
  return static_cast<int>(date.year()) * 12 + static_cast<unsigned>(date.month()) - 1;
}

// A day that the new month lacks becomes its last.
Moment AddMonths(Moment moment, int64_t months) {
  const chrono::year_month_day date = chrono::year_month_day(moment.day()) + chrono::months(months);
  const chrono::sys_days day = date.ok() ? date : chrono::year_month_day(date.year() / date.month() / chrono::last);
  moment.wall += day - moment.day();
  return moment;
}

RowFunction BindTimestamp(const Arguments& arguments) {
  if (arguments.size() == 1) return [](const Call& call) { return call.Time(Moment::At(call.moment(0).utc())); };
  return [zone = TimeZone(arguments.FixedText(1))](const Call& call) {
    const Moment moment = call.moment(0);
    return call.Time(Moment::At(moment.offset ? moment.utc() : moment.wall - zone.OffsetAtWall(moment.wall)));
  };
}

RowFunction BindAtZone(const Arguments& arguments) {
  return [zone = TimeZone(arguments.FixedText(1))](const Call& call) {
    const Timestamp time = call.moment(0).utc();
    return call.Time(Moment::At(time, zone.OffsetAt(time)));
  };
}

template <bool kWithTime>
RowFunction BindParse(const Arguments& arguments) {
  return [pattern = PatternOf(arguments)](const Call& call) {
    const std::string_view text = Trim(call.text(0));
    if (text.empty()) return Cell::Null();
    chrono::seconds offset{};
    const std::optional<Timestamp> time = pattern.Parse(text, &offset);
    if (!time) {
      throw Error(Fault::kBadRecord,
                  fmt::format("{} is not a date of the form {}", Quoted(text), Quoted(call.text(1))));
    }
    return call.Time(kWithTime ? Moment::At(*time) : DateOf(Moment::At(*time, offset)));
  };
}

RowFunction BindFormat(const Arguments& arguments) {
  return [pattern = PatternOf(arguments)](const Call& call) {
    const Moment moment = call.moment(0);
    const bool in_zone = call.size() > 2 && moment.has_time;
    return call.Text(in_zone ? pattern.Format(moment.utc()) : pattern.Format(moment.utc(), moment.offset.value_or(0s)));
  };
}

RowFunction BindAdd(const Arguments& arguments) {
  return [unit = UnitOf(arguments)](const Call& call) {
    const int64_t count = call.integer(1);
    const int64_t most =
        unit.months != 0 ? kYearsThereAre * 12 / unit.months : chrono::years(kYearsThereAre) / unit.length;
    if (count > most || count < -most) throw Error(Fault::kBadRecord, "the date is outside the years 1 to 9999");
    Moment moment = call.moment(2);
    if (unit.months != 0) return call.Time(AddMonths(moment, count * unit.months));
    moment.wall += count * unit.length;
    moment.has_time = moment.has_time || unit.length < 24h;
    return call.Time(moment);
  };
}

RowFunction BindDifference(const Arguments& arguments) {
  return [unit = UnitOf(arguments)](const Call& call) {
    const Moment from = call.moment(1);
    const Moment to = Moment::At(call.moment(2).utc(), from.offset.value_or(0s));
    if (unit.months == 0) return call.Integer((to.wall - from.wall) / unit.length);
    int64_t months = MonthsSinceYearZero(to) - MonthsSinceYearZero(from);
    const Timestamp reached = AddMonths(from, months).wall;
    if (months > 0 && reached > to.wall) --months;
    if (months < 0 && reached < to.wall) ++months;
    return call.Integer(months / unit.months);
  };
}

RowFunction BindTruncate(const Arguments& arguments) {
  return [unit = UnitOf(arguments)](const Call& call) {
    constexpr Timestamp kFirstMonday = chrono::sys_days(1y / 1 / 1);
    Moment moment = call.moment(1);
    if (unit.months != 0) {
      const chrono::year_month_day date(moment.day());
      moment.wall = chrono::sys_days(date.year() / date.month() / 1);
      moment = AddMonths(moment, -(MonthsSinceYearZero(moment) % unit.months));
    } else {
      moment.wall -= (moment.wall - kFirstMonday) % unit.length;
    }
    return call.Time(unit.months != 0 || unit.length >= 24h ? DateOf(moment) : moment);
  };
}

Cell Epoch(const Call& call) {
  return call.Number(Decimal(call.moment(0).utc().time_since_epoch().count(), 6).WithoutTrailingZeros());
}

Cell FromEpoch(const Call& call) {
  constexpr int64_t kMost = chrono::seconds(chrono::years(kYearsThereAre)).count();
  const Decimal count = call.number(0);
  if (count > Decimal(kMost) || count < Decimal(-kMost)) {
    throw Error(Fault::kBadRecord, fmt::format("{} seconds from 1970 is outside the years 1 to 9999", count.ToString()),
                "divide milliseconds by 1000");
  }
  return call.Time(Moment::At(Timestamp(microseconds(*(count.Round(6) * Decimal(1'000'000)).ToInteger()))));
}

}  // namespace

std::vector<Function> DateFunctions() {
  using enum Type;
  using C = const Call&;
  return {
      Define("date(x)", {kTime}, kTime, [](C c) { return c.Time(DateOf(c.moment(0))); }),
      Define("timestamp(x[, zone])", {kTime, kText}, kTime, BindTimestamp),
      Define("at_zone(x, zone)", {kTime, kText}, kTime, BindAtZone),
      Define("parse_date(text, pattern)", {kText}, kTime, BindParse<false>),
      Define("parse_timestamp(text, pattern[, zone])", {kText}, kTime, BindParse<true>),
      Define("date_format(x, pattern[, zone])", {kTime, kText}, kText, BindFormat),
      Define("date_add(unit, count, x)", {kText, kNumber, kTime}, kTime, BindAdd),
      Define("date_diff(unit, from, to)", {kText, kTime}, kNumber, BindDifference),
      Define("date_trunc(unit, x)", {kText, kTime}, kTime, BindTruncate),
      Define("year(x)", {kTime}, kNumber, [](C c) { return c.Integer(static_cast<int>(CalendarOf(c).year())); }),
      Define("month(x)", {kTime}, kNumber, [](C c) { return c.Integer(static_cast<unsigned>(CalendarOf(c).month())); }),
      Define("day(x)", {kTime}, kNumber, [](C c) { return c.Integer(static_cast<unsigned>(CalendarOf(c).day())); }),
      Define("weekday(x)", {kTime}, kNumber,
             [](C c) { return c.Integer(chrono::weekday(c.moment(0).day()).iso_encoding()); }),
      Define("hour(x)", {kTime}, kNumber, [](C c) { return c.Integer(ClockOf(c).hours().count()); }),
      Define("minute(x)", {kTime}, kNumber, [](C c) { return c.Integer(ClockOf(c).minutes().count()); }),
      Define("second(x)", {kTime}, kNumber, [](C c) { return c.Integer(ClockOf(c).seconds().count()); }),
      Define("epoch(x)", {kTime}, kNumber, Epoch),
      Define("from_epoch(seconds)", {kNumber}, kTime, FromEpoch),
  };
}

}  // namespace millrace::expr
