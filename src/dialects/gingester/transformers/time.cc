// Dates and times.

#include "dialects/gingester/transformers/time.h"

#include <unicode/timezone.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "data/moment.h"
#include "dialects/gingester/catalog.h"
#include "expr/regex.h"
#include "sources/schedule.h"

namespace millrace::gingester {
namespace {

using namespace std::chrono;

constexpr std::string_view kWeekDate = "ISO_WEEK_DATE";

std::string SystemZone() {
  icu::UnicodeString id;
  std::string name;
  return std::unique_ptr<icu::TimeZone>(icu::TimeZone::createDefault())->getID(id).toUTF8String(name);
}

[[noreturn]] void Unfit(const std::string& message, std::string hint = {}) {
  throw Thrown("DateTimeException", message, std::move(hint));
}

// As much of a moment as is known.
struct Time final : circuit::Thing {
  enum class Fraction { kShortest, kInThrees };

  year_month_day date() const { return floor<days>(wall); }
  hh_mm_ss<microseconds> clock() const { return hh_mm_ss(wall - floor<days>(wall)); }
  bool is_instant() const { return has_date && has_time && offset; }

  Timestamp instant() const {
    if (!is_instant()) {
      Unfit(Show() + " is not a full instant", "give TimeFromString a zone, and defaults for what the text lacks");
    }
    return wall - *offset;
  }

  std::string DateText() const {
    if (!has_date) Unfit("the time has no date");
    return fmt::format("{:04}-{:02}-{:02}", int{date().year()}, unsigned{date().month()}, unsigned{date().day()});
  }

  std::string ClockText(Fraction style) const {
    if (!has_time) Unfit("the date has no time of day", "give TimeFromString defaults, as in {hourOfDay: 0}");
    std::string fraction = fmt::format(".{:06}", clock().subseconds().count());
    const std::string_view zeros = style == Fraction::kInThrees ? "000" : "0";
    while (fraction.ends_with(zeros)) fraction.resize(fraction.size() - zeros.size());
    return fmt::format("{:02}:{:02}:{:02}{}", clock().hours().count(), clock().minutes().count(),
                       clock().seconds().count(), fraction == "." ? "" : fraction);
  }

  std::string OffsetText(std::string_view colon = ":") const {
    if (!offset) Unfit("the time has no offset", "give a zone");
    const int64_t size = std::abs(offset->count()) / 60;
    return size == 0 ? "Z"
                     : fmt::format("{}{:02}{}{:02}", offset->count() < 0 ? '-' : '+', size / 60, colon, size % 60);
  }

  std::string ZoneText() const {
    return zone.empty() || zone == "Z" || zone[0] == '+' || zone[0] == '-' ? "" : "[" + zone + "]";
  }

  std::string Spelt(const std::string& time) const {
    return (has_date ? DateText() : "") + (has_date && has_time ? "T" : "") + time + (offset ? OffsetText() : "");
  }

  std::string Show() const override {
    std::string time = has_time ? ClockText(Fraction::kInThrees) : "";
    if (time.size() == 8 && time.ends_with(":00")) time.resize(5);
    return Spelt(time) + ZoneText();
  }

  Stash Fields() const {
    return {{"year", Item::Int(int{date().year()})},
            {"month", Item::Int(unsigned{date().month()})},
            {"day", Item::Int(unsigned{date().day()})},
            {"hour", Item::Int(clock().hours().count())},
            {"minute", Item::Int(clock().minutes().count())},
            {"second", Item::Int(clock().seconds().count())},
            {"milli", Item::Int(clock().subseconds().count() / 1000)},
            {"nano", Item::Int(clock().subseconds().count() * 1000)}};
  }

  Item Property(std::string_view name) const override {
    if (name == "iso") return Item::Text(Spelt(has_time ? ClockText(Fraction::kShortest) : ""));
    return Descend(MapOf(Fields()), name == "monthValue" ? "month" : name == "dayOfMonth" ? "day" : name);
  }

  Timestamp wall;
  std::optional<seconds> offset;
  std::string zone;
  bool has_date = true;
  bool has_time = true;
};

const Time& TimeIn(const Item& item) { return static_cast<const Time&>(item.thing()); }
Item ItemOf(Time time) { return Item::Of(kTime, std::make_shared<Time>(std::move(time))); }

// One of DateTimeFormatter's constants, by its parts: the date, the time, the offset and the zone. A small letter is
// a part that may be missing.
std::string_view PartsOf(std::string_view format) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kConstants{{{"ISO_LOCAL_DATE", "D"},
                                                                                      {"ISO_OFFSET_DATE", "DO"},
                                                                                      {"ISO_DATE", "Do"},
                                                                                      {"ISO_LOCAL_TIME", "T"},
                                                                                      {"ISO_OFFSET_TIME", "TO"},
                                                                                      {"ISO_TIME", "To"},
                                                                                      {"ISO_LOCAL_DATE_TIME", "DT"},
                                                                                      {"ISO_OFFSET_DATE_TIME", "DTO"},
                                                                                      {"ISO_ZONED_DATE_TIME", "DTOz"},
                                                                                      {"ISO_DATE_TIME", "DToz"},
                                                                                      {"ISO_INSTANT", "DTO"}}};
  for (const auto& [name, parts] : kConstants) {
    if (name == format) return parts;
  }
  return format == kWeekDate ? "Do" : "";
}

// The first week of a year is the one with 4 January in it.
sys_days FirstMonday(year of) {
  const sys_days fourth(of / 1 / 4);
  return fourth - (weekday(fourth) - Monday);
}

// "2021-01-03" is "2020-W53-7".
std::string WeekDate(sys_days day) {
  const year of = year_month_day(day - (weekday(day) - Monday) + days(3)).year();
  return fmt::format("{:04}-W{:02}-{}", int{of}, (day - FirstMonday(of)).count() / 7 + 1, weekday(day).iso_encoding());
}

// The other way round, keeping what follows the date. Empty if there is no such day.
std::string FromWeekDate(const std::string& text) {
  static const Regex form(R"(((\d{4})-W(\d\d)-(\d))(.*))");
  Regex::Groups parts;
  if (!form.Matches(text, &parts)) return "";
  const auto number = [&](size_t part) { return static_cast<int>(*ParseInteger(parts[part])); };
  const sys_days day = FirstMonday(year(number(2))) + days((number(3) - 1) * 7 + number(4) - 1);
  Time time;
  time.wall = day;
  return WeekDate(day) == parts[1] ? time.DateText().append(parts[5]) : "";
}

bool Has(std::string_view letters, std::string_view any_of) {
  return letters.find_first_of(any_of) != std::string_view::npos;
}

std::string PatternOf(const std::string& format) {
  return format == "BASIC_ISO_DATE"       ? "uuuuMMdd"
         : format == "ISO_ORDINAL_DATE"   ? "uuuu-DDD"
         : format == "RFC_1123_DATE_TIME" ? "EEE, d MMM uuuu HH:mm:ss xx"
                                          : format;
}

std::string LettersOf(const std::string& pattern) { return Regex("'[^']*'").Replace(pattern, ""); }

class Parser {
 public:
  explicit Parser(const Setup& s) : format_(s.String("format")), parts_(PartsOf(format_)) {
    if (s.Has("zone")) zone_.emplace(s);
    std::string pattern =
        parts_.empty() ? PatternOf(format_)
                       : std::string(Has(parts_, "D") ? "uuuu-MM-dd" : "") + (Has(parts_, "T") ? "HHmmssSSS" : "");
    constexpr std::array<std::array<std::string_view, 3>, 9> kFields{{{"year", "u", "uyY"},
                                                                      {"yearOfEra", "u", "uyY"},
                                                                      {"monthOfYear", "M", "MLD"},
                                                                      {"dayOfMonth", "d", "dD"},
                                                                      {"hourOfDay", "H", "HhkK"},
                                                                      {"minuteOfHour", "m", "m"},
                                                                      {"secondOfMinute", "s", "s"},
                                                                      {"milliOfSecond", "SSS", "S"},
                                                                      {"nanoOfSecond", "SSSSSSSSS", "S"}}};
    // Defaults are read as if the text ended in them.
    for (const Json& defaults = s.Find("defaults"); const auto& [name, value] : defaults->children()) {
      const auto* field = std::ranges::find_if(kFields, [&](const auto& each) { return each[0] == name; });
      if (field == kFields.end()) Refuse(fmt::format("a default for {} is not supported", Quoted(name)));
      if (Has(LettersOf(pattern), (*field)[2])) continue;
      pattern += fmt::format("|{}", (*field)[1]);
      suffix_ += fmt::format("|{:0>{}}", value->text(), (*field)[1].size());
    }
    const std::string letters = LettersOf(pattern);
    has_date_ = Has(letters, "uyY") && (Has(letters, "D") || (Has(letters, "ML") && Has(letters, "d")));
    has_time_ = Has(letters, "HhkK");
    has_offset_ = Has(letters, "XxZOzVv");
    pattern_.emplace(pattern);
  }

  void operator()(V v) const {
    Time time;
    time.has_date = has_date_;
    time.has_time = has_time_;
    const std::string text = format_ == kWeekDate ? FromWeekDate(v.in.text()) : v.in.text();
    if (!(parts_.empty() ? ByPattern(text, time) : AsIso(text, time))) {
      throw Thrown("DateTimeParseException",
                   fmt::format("{} does not fit the format {}", Quoted(v.in.text()), format_));
    }
    if (zone_ && !time.offset) {
      if (has_date_ && has_time_) time.offset = zone_->rules().OffsetAtWall(time.wall);
      time.zone = zone_->name();
    }
    v.Emit(ItemOf(std::move(time)));
  }

 private:
  bool ByPattern(const std::string& text, Time& time) const {
    seconds offset{};
    const std::optional<Timestamp> instant =
        pattern_->Parse((format_.starts_with("RFC") ? ReplaceAll(text, "GMT", "+0000") : text) + suffix_, &offset);
    if (instant) time.wall = *instant + offset;
    if (has_offset_) time.offset = offset;
    return instant.has_value();
  }

  bool AsIso(const std::string& text, Time& time) const {
    static const Regex iso(
        R"((\d{4}-\d\d-\d\d)?((?(1)T)(\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?))?(Z|[+-]\d\d:\d\d)?(?:\[(.+)\])?)");
    Regex::Groups found;
    if (!iso.Matches(text, &found)) return false;
    const std::string_view date = found[1], clock = found[3], offset = found[4], zone = found[5];
    if (date.empty() == Has(parts_, "D") || clock.empty() == Has(parts_, "T") || (!zone.empty() && !Has(parts_, "z")) ||
        (offset.empty() ? Has(parts_, "O") : !Has(parts_, "Oo"))) {
      return false;
    }
    const auto reading =
        ReadMoment(fmt::format("{}T{}{}", date.empty() ? "1970-01-01" : date, clock.empty() ? "00:00" : clock, offset));
    if (reading.verdict != decltype(reading.verdict)::kRead) return false;
    time.wall = reading.moment.wall;
    time.offset = reading.moment.offset;
    time.zone = zone;
    if (suffix_.empty()) return true;
    const std::optional<Timestamp> filled =
        pattern_->Parse(fmt::format("{}{}{}", date, clock.empty() ? "" : "000000000", suffix_));
    if (filled) time.wall = *filled + (time.wall - floor<days>(time.wall));
    return filled.has_value();
  }

  std::string format_;
  std::string_view parts_;
  std::optional<Zone> zone_;
  std::optional<DatePattern> pattern_;
  std::string suffix_;
  bool has_date_;
  bool has_time_;
  bool has_offset_;
};

std::string AsIso(const Time& time, std::string_view parts, Time::Fraction fraction) {
  return (Has(parts, "D") ? time.DateText() : "") + (parts.starts_with("DT") ? "T" : "") +
         (Has(parts, "T") ? time.ClockText(fraction) : "") +
         (Has(parts, "O") || (Has(parts, "o") && time.offset) ? time.OffsetText() : "") +
         (Has(parts, "z") ? time.ZoneText() : "");
}

Behaviour TimeToString(Setup& s) {
  const std::string format = s.String("format");
  const std::string_view parts = PartsOf(format);
  const std::optional<Zone> zone = format == "ISO_INSTANT" ? Zone("UTC")
                                   : s.Has("zone")         ? std::optional(Zone(s))
                                                           : std::nullopt;
  const std::string letters = parts.empty() ? LettersOf(PatternOf(format)) : "";
  return [=, pattern = DatePattern(parts.empty() ? PatternOf(format) : "u")](V v) {
    const bool is_moved = zone && (TimeIn(v.in).is_instant() || format == "ISO_INSTANT");
    const Item item = is_moved ? zone->At(TimeIn(v.in).instant()) : v.in;
    const Time& time = TimeIn(item);
    if (!parts.empty()) {
      using enum Time::Fraction;
      std::string text = AsIso(time, parts, format == "ISO_INSTANT" ? kInThrees : kShortest);
      if (format == kWeekDate) text.replace(0, time.DateText().size(), WeekDate(time.date()));
      return v.Emit(Item::Text(std::move(text)));
    }
    if (Has(letters, "HhkKms") && !time.has_time) {
      Unfit("the date has no time of day", "give TimeFromString defaults, as in {hourOfDay: 0}");
    }
    if (Has(letters, "XxZOzVv") && !time.offset) Unfit("the time has no offset", "give a zone");
    const Timestamp instant = time.wall - time.offset.value_or(seconds(0));
    std::string text = Has(letters, "zVv") && !time.ZoneText().empty()
                           ? DatePattern(format, time.zone).Format(instant)
                           : pattern.Format(instant, time.offset.value_or(seconds(0)));
    if (format == "BASIC_ISO_DATE" || format == "ISO_ORDINAL_DATE") {
      text += time.offset ? time.OffsetText(format[0] == 'B' ? "" : ":") : "";
    }
    v.Emit(Item::Text(format.starts_with("RFC") ? ReplaceAll(text, "+0000", "GMT") : text));
  };
}

template <typename Unit>
Behaviour FromEpoch(Setup& s) {
  return [zone = Zone(s)](V v) {
    const Unit since(v.in.integer());
    if (since < sys_days(year(1) / 1 / 1).time_since_epoch() ||
        since >= sys_days(year(10000) / 1 / 1).time_since_epoch()) {
      Unfit(Display(v.in) + " is outside the years 1 to 9999");
    }
    v.Emit(zone.At(Timestamp(since)));
  };
}

Behaviour CronJob(Setup& s) {
  s.workers = 1;
  std::vector<Schedule> schedules;
  for (const std::string& text : s.Strings("schedules")) schedules.emplace_back(text);
  if (schedules.empty()) Refuse("it needs a schedule");
  return [schedules, skips = s.Flag("skips"), zone = Zone(s), &stop = s.stop](V v) {
    for (WallTime last = WallNow();; circuit::HeedInterrupt()) {
      WallTime next = WallTime::max();
      for (const Schedule& schedule : schedules) {
        next = std::min(next, schedule.NextAfter(skips ? std::max(last, WallNow()) : last, &zone.rules()));
      }
      if (!stop.Sleep(next - WallNow())) return;
      const Item time = zone.At(last = next);
      v.Emit(time, {{"description", time}, {"time", MapOf(TimeIn(time).Fields())}});
    }
  };
}

}  // namespace

Zone::Zone(const std::string& name) : name_(name.empty() ? SystemZone() : name), rules_(name_ == "Z" ? "UTC" : name_) {}

Item Zone::At(Timestamp time) const {
  Time zoned;
  zoned.offset = rules_.OffsetAt(time);
  zoned.wall = time + *zoned.offset;
  zoned.zone = name_;
  return ItemOf(std::move(zoned));
}

Family TimeTransformers() {
  return {"Time",
          {
              {"TimeNow", kAny, kTime, "zone",
               [](Setup& s) -> Behaviour { return [zone = Zone(s)](V v) { v.Emit(zone.At(WallNow())); }; }},
              {"TimeFromMillis", kLong, kTime, "zone", FromEpoch<milliseconds>},
              {"TimeFromSeconds", kLong, kTime, "zone", FromEpoch<seconds>},
              {"TimeFromString", kText, kTime, "format ; zone defaults={}",
               [](Setup& s) -> Behaviour { return Parser(s); }},
              {"TimeToString", kTime, kText, "format ; zone", TimeToString},
              {"TimeToMillis", kTime, kLong, "",
               [](const Item& in) {
                 return Item::Long(floor<milliseconds>(TimeIn(in).instant()).time_since_epoch().count());
               }},
              {"TimeAsOffsetDateTime", kTime, kTime, "",
               [](const Item& in) {
                 Time time = TimeIn(in);
                 time.instant();
                 time.zone.clear();
                 return ItemOf(std::move(time));
               }},
              {"CronJob", kAny, kTime, "schedules... ; skips=true zone", CronJob, kEndless},
          }};
}

}  // namespace millrace::gingester
