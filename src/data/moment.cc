#include "data/moment.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace millrace {
namespace {

namespace chrono = std::chrono;
using Verdict = MomentReading::Verdict;

constexpr std::array<std::string_view, 12> kMonths = {"january",   "february", "march",    "april",
                                                      "may",       "june",     "july",     "august",
                                                      "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {"monday", "tuesday",  "wednesday", "thursday",
                                                       "friday", "saturday", "sunday"};
constexpr std::array<std::string_view, 3> kChineseUnits = {"年", "月", "日"};

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

// From 1, of the name that `word` is at least three letters of; else 0.
int NumberOfName(std::string_view word, std::span<const std::string_view> names) {
  for (size_t i = 0; word.size() >= 3 && i < names.size(); ++i) {
    if (EqualsIgnoringCase(word, names[i].substr(0, word.size()))) return static_cast<int>(i) + 1;
  }
  return 0;
}

class MomentReader {
 public:
  MomentReader(std::string_view text, DateOrder order) : rest_(Trim(text)), order_(order) {}

  MomentReading Read() {
    if (NumberOfName(NextWord(), kWeekdays) != 0) rest_.remove_prefix(NextWord().size());
    SkipAnyOf(" ,.");
    const Verdict date = ReadDate();
    if (date == Verdict::kNotADate) return {};
    const Verdict time = rest_.empty() ? Verdict::kRead : ReadTime();
    return {time == Verdict::kRead ? date : time, moment_, fraction_};
  }

 private:
  struct Part {
    int value = 0;
    int digits = 0;  // None in the name of a month.

    bool is_small() const { return digits == 1 || digits == 2; }
    bool is_name() const { return digits == 0 && value != 0; }
  };

  Verdict ReadDate() {
    const Part first = TakeDatePart();
    if (first.digits == 8) return ReadCompactDate(first.value);
    const Part second = TakeDatePart();
    const Part third = TakeDatePart();
    if (!second.is_small() && !second.is_name()) return Verdict::kNotADate;
    if (first.digits == 4 && third.is_small()) return SetDay(first.value, second.value, third.value);
    if (!first.is_small() && !(first.is_name() && second.is_small())) return Verdict::kNotADate;
    if (third.digits == 4) return ReadYearLast(first, second, third.value);
    if (order_ == DateOrder::kYearFirst && first.digits == 2 && third.is_small()) {
      return SetDay(FullYear(first.value), second.value, third.value);
    }
    if (third.digits != 2) return Verdict::kNotADate;
    return is_year_last() ? ReadYearLast(first, second, FullYear(third.value)) : Verdict::kShortYear;
  }

  // 04032025 cannot be taken for a date that starts with its year, since there is no month 19 or 20.
  Verdict ReadCompactDate(int digits) {
    is_compact_ = true;
    const int middle = digits / 100 % 100;
    if (!is_year_last() || middle <= 12) return SetDay(digits / 10000, middle, digits % 100);
    return ReadYearLast({digits / 1000000, 2}, {digits / 10000 % 100, 2}, digits % 10000);
  }

  Verdict ReadYearLast(Part first, Part second, int year) {
    bool is_month_first = first.is_name();
    if (first.is_small() && second.is_small()) {
      const bool fits_both = first.value <= 12 && second.value <= 12 && first.value != second.value;
      if (fits_both && !is_year_last()) return Verdict::kAmbiguousOrder;
      is_month_first = is_year_last() ? order_ == DateOrder::kMonthFirst : second.value > 12;
    }
    return is_month_first ? SetDay(year, first.value, second.value) : SetDay(year, second.value, first.value);
  }

  bool is_year_last() const { return order_ == DateOrder::kDayFirst || order_ == DateOrder::kMonthFirst; }
  static int FullYear(int year) { return year + (year < 69 ? 2000 : 1900); }

  Part TakeDatePart() {
    if (parts_++ > 0) SkipAnyOf(" ,./-");
    if (const int month = NumberOfName(NextWord(), kMonths)) {
      rest_.remove_prefix(NextWord().size());
      return {month, 0};
    }
    const Part part = TakeDigits(8);
    if (part.is_small()) TakeWordOf({"st", "nd", "rd", "th"});
    if (part.digits > 0) Take(kChineseUnits[parts_ - 1]);
    return part;
  }

  Verdict SetDay(int year, unsigned month, unsigned day) {
    const chrono::year_month_day date{chrono::year(year), chrono::month(month), chrono::day(day)};
    if (!date.ok() || year < 1) return Verdict::kNoSuchDay;
    moment_.wall = chrono::sys_days(date);
    return Verdict::kRead;
  }

  Verdict ReadTime() {
    if (!SkipAnyOf(" ,") && !TakeWordOf({"t"}) && !(is_compact_ && rest_.size() >= 6)) return Verdict::kNotADate;
    if (TakeWordOf({"at"})) SkipAnyOf(" ");
    Part hour = TakeDigits(2);
    const bool has_colons = Take(":");
    const Part minute = TakeDigits(2);
    Part second{0, 2};
    const bool has_seconds = has_colons ? Take(":") : !rest_.empty() && IsDigit(rest_[0]);
    if (has_seconds) second = TakeDigits(2);
    if (hour.digits == 0 || minute.digits != 2 || second.digits != 2) return Verdict::kNotADate;
    const chrono::microseconds fraction = has_seconds ? TakeFraction() : chrono::microseconds();

    Take("\u202f");  // The narrow space that recent systems print before AM.
    SkipAnyOf(" ");
    const bool afternoon = TakeWordOf({"pm"});
    if (afternoon || TakeWordOf({"am"})) {
      if (hour.value < 1 || hour.value > 12) return Verdict::kNoSuchDay;
      hour.value = hour.value % 12 + (afternoon ? 12 : 0);
    }
    if (hour.value > 23 || minute.value > 59 || second.value > 59) return Verdict::kNoSuchDay;
    moment_.wall +=
        chrono::hours(hour.value) + chrono::minutes(minute.value) + chrono::seconds(second.value) + fraction;
    moment_.has_time = true;
    return ReadOffset();
  }

  chrono::microseconds TakeFraction() {
    if (!Take(".") && !Take(",")) return {};
    fraction_ = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    Part fraction = TakeDigits(6);
    for (; fraction.digits < 6; ++fraction.digits) fraction.value *= 10;
    SkipAnyOf("0123456789");
    return chrono::microseconds(fraction.value);
  }

  Verdict ReadOffset() {
    SkipAnyOf(" ");
    if (TakeWordOf({"z", "utc", "gmt"})) moment_.offset = chrono::seconds(0);
    if (!NextWord().empty()) return Verdict::kUnknownZone;
    const bool behind = Take("-");
    if (behind || Take("+")) {
      const Part hours = TakeDigits(2);
      Take(":");
      const Part minutes = TakeDigits(2);
      if (hours.digits == 0 || hours.value > 18 || minutes.digits == 1 || minutes.value > 59) return Verdict::kNotADate;
      moment_.offset = chrono::minutes((hours.value * 60 + minutes.value) * (behind ? -1 : 1));
    }
    return rest_.empty() ? Verdict::kRead : Verdict::kNotADate;
  }

  Part TakeDigits(int most) {
    Part part;
    for (; part.digits < most && !rest_.empty() && IsDigit(rest_[0]); ++part.digits, rest_.remove_prefix(1)) {
      part.value = part.value * 10 + (rest_[0] - '0');
    }
    return part;
  }

  std::string_view NextWord() const { return {rest_.begin(), std::ranges::find_if_not(rest_, IsLetter)}; }

  bool TakeWordOf(std::initializer_list<std::string_view> words) {
    const std::string_view next = NextWord();
    const auto is_next = [&](std::string_view word) { return EqualsIgnoringCase(word, next); };
    return !next.empty() && std::ranges::any_of(words, is_next) && Take(next);
  }

  bool Take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  bool SkipAnyOf(std::string_view bytes) {
    const size_t count = std::min(rest_.find_first_not_of(bytes), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  std::string_view rest_;
  const DateOrder order_;
  int parts_ = 0;
  bool is_compact_ = false;
  Moment moment_;
  std::string_view fraction_;
};

}  // namespace

MomentReading ReadMoment(std::string_view text, DateOrder order) { return MomentReader(text, order).Read(); }

bool Moment::is_in_range() const {
  using namespace std::chrono_literals;
  return day() >= chrono::sys_days(1y / 1 / 1) && day() <= chrono::sys_days(9999y / 12 / 31);
}

Cell MomentCell(const Moment& moment, Arena& arena) {
  using namespace std::chrono_literals;
  if (!moment.is_in_range()) throw Error(Fault::kBadRecord, "the date is outside the years 1 to 9999");
  std::array<char, 40> text{};
  char* end = text.data();
  const auto put = [&](char before, int64_t value, int digits) {
    if (before != '\0') *end++ = before;
    for (int i = digits - 1; i >= 0; --i, value /= 10) end[i] = static_cast<char>('0' + value % 10);
    end += digits;
  };
  const chrono::year_month_day date(moment.day());
  put('\0', static_cast<int>(date.year()), 4);
  put('-', static_cast<unsigned>(date.month()), 2);
  put('-', static_cast<unsigned>(date.day()), 2);
  if (!moment.has_time) return Cell::Copy(Kind::kText, {text.data(), end}, arena);

  // A few zones were once an odd count of seconds from UTC, which ISO 8601 cannot write.
  const auto offset = chrono::duration_cast<chrono::minutes>(moment.offset.value_or(0s));
  if (offset != moment.offset.value_or(0s)) return MomentCell(Moment::At(moment.utc(), offset), arena);
  const chrono::hh_mm_ss time(moment.wall - moment.day());
  put('T', time.hours().count(), 2);
  put(':', time.minutes().count(), 2);
  put(':', time.seconds().count(), 2);
  if (const int64_t micros = time.subseconds().count(); micros % 1000 != 0) {
    put('.', micros, 6);
  } else if (micros != 0) {
    put('.', micros / 1000, 3);
  }
  if (offset == 0min) {
    *end++ = 'Z';
  } else {
    put(offset < 0min ? '-' : '+', chrono::abs(offset).count() / 60, 2);
    put(':', chrono::abs(offset).count() % 60, 2);
  }
  return Cell::Copy(Kind::kText, {text.data(), end}, arena);
}

}  // namespace millrace
