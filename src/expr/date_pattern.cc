#include "expr/date_pattern.h"

#include <fmt/core.h>
#include <unicode/gregocal.h>
#include <unicode/simpletz.h>
#include <unicode/smpdtfmt.h>

#include <mutex>

#include "base/error.h"
#include "base/text.h"

namespace millrace {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr std::string_view kPatternLetters = "GyYuQqMLwWdDFEecahHkKmsSzZOvVXx";
constexpr UDate kStartOf1969 = -365.0 * 24 * 60 * 60 * 1000;

icu::UnicodeString ToIcu(std::string_view text) {
  return icu::UnicodeString::fromUTF8({text.data(), static_cast<int32_t>(text.size())});
}

UDate ToIcu(Timestamp time) {
  return static_cast<UDate>(std::chrono::floor<milliseconds>(time).time_since_epoch().count());
}

std::unique_ptr<icu::TimeZone> FindZone(std::string_view name) {
  if (name == DatePattern::kLocalZone) return std::unique_ptr<icu::TimeZone>(icu::TimeZone::createDefault());
  const bool is_offset = name.starts_with('+') || name.starts_with('-');
  const std::string id = is_offset ? fmt::format("GMT{}", name) : std::string(name);
  std::unique_ptr<icu::TimeZone> zone(icu::TimeZone::createTimeZone(ToIcu(id)));
  if (*zone == icu::TimeZone::getUnknown()) {
    throw Error(Fault::kUsage, fmt::format("{} is not a time zone", Quoted(name)),
                "a name such as Europe/Paris or UTC, or an offset such as +02:00");
  }
  return zone;
}

seconds OffsetOf(const icu::TimeZone& zone, Timestamp time, bool is_wall) {
  int32_t standard = 0;
  int32_t summer = 0;
  UErrorCode status = U_ZERO_ERROR;
  zone.getOffset(ToIcu(time), static_cast<UBool>(is_wall), standard, summer, status);
  return seconds((standard + summer) / 1000);
}

// ICU would find these only when it formats, and then leave the rest out.
void CheckPattern(std::string_view pattern) {
  bool in_quotes = false;
  for (const char c : pattern) {
    if (c == '\'') in_quotes = !in_quotes;
    const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
    if (in_quotes || !is_letter || kPatternLetters.find(c) != std::string_view::npos) continue;
    throw Error(Fault::kUsage, fmt::format("the letter {} means nothing in the date pattern {}", c, Quoted(pattern)),
                "put fixed letters in single quotes, as in yyyy-MM-dd'T'HH:mm:ss");
  }
  if (in_quotes) throw Error(Fault::kUsage, fmt::format("the date pattern {} has an unclosed quote", Quoted(pattern)));
}

}  // namespace

struct TimeZone::Impl {
  std::unique_ptr<icu::TimeZone> zone;
};

TimeZone::TimeZone(std::string_view name) : impl_(std::make_shared<const Impl>(Impl{FindZone(name)})) {}

seconds TimeZone::OffsetAt(Timestamp time) const { return OffsetOf(*impl_->zone, time, false); }

seconds TimeZone::OffsetAtWall(Timestamp wall) const { return OffsetOf(*impl_->zone, wall, true); }

struct DatePattern::Impl {
  Impl(std::string_view pattern, std::string_view zone_name, UErrorCode& status)
      : zone(FindZone(zone_name)),
        format(ToIcu(pattern), icu::Locale::getUS(), status),
        calendar(*zone, icu::Locale::getUS(), status) {
    if (U_FAILURE(status)) return;
    calendar.setGregorianChange(U_DATE_MIN, status);  // As ISO 8601 does, before 1582 too.
    calendar.setLenient(false);
    format.setCalendar(calendar);
    format.set2DigitYearStart(kStartOf1969, status);
    format.setBooleanAttribute(UDAT_PARSE_ALLOW_NUMERIC, false, status);
    format.setBooleanAttribute(UDAT_PARSE_PARTIAL_LITERAL_MATCH, false, status);
  }

  std::string Format(Timestamp time, const icu::TimeZone& in) const {
    const std::lock_guard lock(mutex);
    UErrorCode status = U_ZERO_ERROR;
    calendar.setTimeZone(in);
    calendar.setTime(ToIcu(time), status);
    icu::UnicodeString text;
    icu::FieldPosition unused;
    std::string result;
    return format.format(calendar, text, unused).toUTF8String(result);
  }

  std::unique_ptr<icu::TimeZone> zone;
  mutable std::mutex mutex;  // ICU's formats and calendars change as they work.
  icu::SimpleDateFormat format;
  mutable icu::GregorianCalendar calendar;
};

DatePattern::DatePattern(std::string_view pattern, std::string_view zone) {
  CheckPattern(pattern);
  UErrorCode status = U_ZERO_ERROR;
  impl_ = std::make_shared<const Impl>(pattern, zone, status);
  if (U_FAILURE(status)) {
    throw Error(Fault::kUsage, fmt::format("{} is not a date pattern: {}", Quoted(pattern), u_errorName(status)));
  }
}

std::string DatePattern::Format(Timestamp time) const { return impl_->Format(time, *impl_->zone); }

std::string DatePattern::Format(Timestamp time, seconds offset) const {
  if (offset == seconds::zero()) return impl_->Format(time, *icu::TimeZone::getGMT());
  return impl_->Format(time, icu::SimpleTimeZone(static_cast<int32_t>(milliseconds(offset).count()), {}));
}

std::optional<Timestamp> DatePattern::Parse(std::string_view text, seconds* offset) const {
  constexpr size_t kLongestDate = 200;
  if (text.size() > kLongestDate) return std::nullopt;
  const icu::UnicodeString wide = ToIcu(text);
  const std::lock_guard lock(impl_->mutex);
  icu::Calendar& calendar = impl_->calendar;
  calendar.setTimeZone(*impl_->zone);
  calendar.clear();
  icu::ParsePosition position;
  impl_->format.parse(wide, calendar, position);
  if (position.getErrorIndex() >= 0 || position.getIndex() != wide.length()) return std::nullopt;

  UErrorCode status = U_ZERO_ERROR;
  const Timestamp time{milliseconds(static_cast<int64_t>(calendar.getTime(status)))};
  const int year = calendar.get(UCAL_EXTENDED_YEAR, status);
  if (U_FAILURE(status) || year < 1 || year > 9999) return std::nullopt;
  // ICU lets "yyyy" take "25" for the year 25, which nobody means.
  if (year < 1000 && text.find(fmt::format("{:04}", year)) == std::string_view::npos) return std::nullopt;
  if (offset != nullptr) *offset = OffsetOf(calendar.getTimeZone(), time, false);
  return time;
}

}  // namespace millrace
