#include "format/column_type.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"
#include "data/json.h"
#include "data/json_scan.h"
#include "data/moment.h"
#include "data/truth.h"
#include "format/charset.h"
#include "format/row_groups.h"
#include "format/short_cells.h"

namespace millrace {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kDigits = "0123456789";

// The Take functions do to the commonest cells what Convert would, and leave the others alone. They read past the end
// of a cell.

constexpr size_t kLongestPlainNumber = 1 + 16 + 1 + 16;

// The top bit of each byte that is no digit. Only the first mark is sure, since a byte can carry into the next.
inline uint64_t NonDigits(uint64_t word) {
  const uint64_t values = word ^ (kEveryByte * '0');
  return ((values + kEveryByte * (0x80 - 10)) | values) & (kEveryByte * 0x80);
}

// How many digits stand at `at`, counting no further than 16.
inline size_t CountDigits(const char* at) {
  const uint64_t first = NonDigits(LoadWord(at));
  if (first != 0) [[likely]]
    return std::countr_zero(first) / 8;
  return 8 + std::countr_zero(NonDigits(LoadWord(at + 8))) / 8;
}

inline bool TakeInteger(Cell& cell) {
  const size_t sign = cell.data[0] == '-' ? 1 : 0;
  const bool is_plain = cell.size > sign && CountDigits(cell.data + sign) >= cell.size - sign &&
                        (cell.data[sign] != '0' || cell.size == 1);
  if (is_plain) [[likely]]
    cell.kind = Kind::kNumber;
  return is_plain;
}

[[gnu::always_inline]] inline bool TakeNumber(Cell& cell, char decimal_mark, Arena& arena) {
  const size_t sign = cell.data[0] == '-' ? 1 : 0;
  const size_t mark = sign + CountDigits(cell.data + sign);
  if (mark >= cell.size) return TakeInteger(cell);
  const size_t fraction = cell.size - mark - 1;
  constexpr size_t kLongestBelowOne = 8;  // Java writes 0.000001, but 1E-7.
  const bool is_plain = mark > sign && cell.data[mark] == decimal_mark && fraction > 0 &&
                        CountDigits(cell.data + mark + 1) >= fraction &&
                        (cell.data[sign] != '0' || (mark == 1 && cell.size <= kLongestBelowOne));
  if (!is_plain) [[unlikely]]
    return false;
  cell.kind = Kind::kNumber;
  if (decimal_mark == '.') return true;
  char* copy = arena.Allocate(cell.size);
  std::memmove(copy, cell.data, kLongestPlainNumber);  // The cell may lie just before the copy.
  copy[mark] = '.';
  cell.data = copy;
  return true;
}

inline bool MayGroupThousands(const Cell& cell) { return cell.size >= 5 && cell.data[cell.size - 4] == '.'; }

// Tests eight bytes at once against a picture of them, with a 0 for each digit.
class Shape {
 public:
  consteval explicit Shape(std::string_view picture) {
    for (size_t i = 0; i < sizeof(uint64_t); ++i) {
      bytes_ |= static_cast<uint64_t>(picture[i]) << 8 * i;
      slack_ |= uint64_t{picture[i] == '0' ? 0x80U - 10 : 0x80U - 1} << 8 * i;
    }
  }

  bool Fits(const char* at) const {
    const uint64_t values = LoadWord(at) ^ bytes_;
    return (((values + slack_) | values) & (kEveryByte * 0x80)) == 0;
  }

 private:
  uint64_t bytes_ = 0;
  uint64_t slack_ = 0;  // Added to a byte that is too far from its picture, it sets the top bit.
};

inline unsigned TwoDigits(const char* at) { return (at[0] - '0') * 10 + (at[1] - '0'); }

inline bool StartsWithIsoDate(const char* at) {
  if (!Shape("0000-00-").Fits(at) || !Shape("00-00-00").Fits(at + 2)) return false;
  const std::chrono::year year(static_cast<int>(TwoDigits(at) * 100 + TwoDigits(at + 2)));
  return year > std::chrono::year(0) && (year / std::chrono::month(TwoDigits(at + 5)) / TwoDigits(at + 8)).ok();
}

inline bool TakeDate(const Cell& cell) { return cell.size == 10 && StartsWithIsoDate(cell.data); }

inline bool TakeTimestamp(Cell& cell, Arena& arena) {
  const char* const at = cell.data;
  const bool is_plain = (cell.size == 19 || (cell.size == 20 && at[19] == 'Z')) && StartsWithIsoDate(at) &&
                        Shape("00:00:00").Fits(at + 11) && TwoDigits(at + 11) < 24 && at[14] < '6' && at[17] < '6';
  if (!is_plain || at[10] != ' ') return is_plain && at[10] == 'T';
  char* copy = arena.Allocate(cell.size);
  std::memmove(copy, at, 20);
  copy[10] = 'T';
  cell.data = copy;
  return true;
}

// A decimal as it was written.
struct Numeral {
  bool negative = false;
  std::string_view whole;  // Without leading zeros.
  bool has_mark = false;
  std::string_view fraction;
  std::string_view exponent;  // With its letter.
};

std::optional<Numeral> ReadNumeral(std::string_view text, char decimal_mark) {
  const auto take = [&](char one, char other) {
    const bool found = text.starts_with(one) || text.starts_with(other);
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto take_digits = [&] {
    const std::string_view digits(text.begin(), std::ranges::find_if(text, [](char c) { return c < '0' || c > '9'; }));
    text.remove_prefix(digits.size());
    return digits;
  };
  Numeral numeral{.negative = text.starts_with('-')};
  take('+', '-');
  numeral.whole = take_digits();
  numeral.has_mark = take(decimal_mark, decimal_mark);
  numeral.fraction = take_digits();
  if (numeral.whole.empty() && numeral.fraction.empty()) return std::nullopt;
  while (numeral.whole.starts_with('0')) numeral.whole.remove_prefix(1);
  numeral.exponent = text;
  if (take('e', 'E')) {
    take('+', '-');
    if (take_digits().empty()) return std::nullopt;
  }
  return text.empty() ? std::optional(numeral) : std::nullopt;
}

// As spreadsheets and word processors show it: with a typographic minus, or its digits in groups of three.
std::string Ungrouped(std::string_view text, const Spelling& spelling) {
  const std::string_view other_mark = spelling.decimal_mark == '.' ? "," : ".";
  std::string plain = ReplaceAll(text, "\u2212", "-");
  const size_t first = plain.find_first_not_of("+-");
  const size_t lead = plain.find_first_not_of(kDigits, first);
  if (lead == std::string::npos || lead == first || lead - first > 3 || plain[first] == '0') return plain;
  if (plain.find_first_of("eE") != std::string::npos) return plain;  // Nobody groups the digits before an exponent.
  for (const std::string_view separator : {other_mark, " "sv, "\u00A0"sv, "\u202F"sv, "'"sv, "\u2019"sv}) {
    std::string joined = plain.substr(0, lead);
    std::string_view rest = std::string_view(plain).substr(lead);
    while (rest.starts_with(separator) &&
           std::min(rest.find_first_not_of(kDigits, separator.size()), rest.size()) == separator.size() + 3) {
      joined += rest.substr(separator.size(), 3);
      rest.remove_prefix(separator.size() + 3);
    }
    if (joined.size() == lead) continue;
    const bool may_be_fraction =
        separator == other_mark && joined.size() == lead + 3 && !rest.starts_with(spelling.decimal_mark);
    return may_be_fraction && !spelling.is_mark_stated ? plain : joined.append(rest);
  }
  return plain;
}

// `scratch` may hold the text that the result points into.
std::optional<Numeral> ReadAnyNumeral(std::string_view text, const Spelling& spelling, std::string& scratch) {
  const std::optional<Numeral> numeral = ReadNumeral(text, spelling.decimal_mark);
  if (numeral || spelling.java) return numeral;
  scratch = Ungrouped(text, spelling);
  return ReadNumeral(scratch, spelling.decimal_mark);
}

std::string InJson(const Numeral& numeral) {
  std::string json = numeral.negative ? "-" : "";
  json += numeral.whole.empty() ? "0" : numeral.whole;
  if (!numeral.fraction.empty()) json.append(".").append(numeral.fraction);
  return json.append(numeral.exponent);
}

// As BigDecimal.toString has it.
std::optional<std::string> InJava(const Numeral& numeral) {
  std::string_view power = numeral.exponent.empty() ? "0" : numeral.exponent.substr(1);
  if (power.starts_with('+')) power.remove_prefix(1);
  const std::optional<int64_t> exponent = ParseInteger(power);
  if (!exponent || *exponent > INT32_MAX || *exponent < -INT32_MAX) return std::nullopt;

  std::string digits = std::string(numeral.whole).append(numeral.fraction);
  digits.erase(0, digits.find_first_not_of('0'));
  const std::string sign = numeral.negative && !digits.empty() ? "-" : "";
  if (digits.empty()) digits = "0";
  const int64_t scale = std::ssize(numeral.fraction) - *exponent;
  const int64_t magnitude = std::ssize(digits) - 1 - scale;
  if (scale < 0 || magnitude < -6) {
    if (digits.size() > 1) digits.insert(1, ".");
    return fmt::format("{}{}E{:+}", sign, digits, magnitude);
  }
  if (magnitude < 0) digits.insert(0, -magnitude, '0');
  if (scale > 0) digits.insert(digits.size() - scale, ".");
  return sign + digits;
}

// Tools that have only floating point write 12 as 12.0. But 12.000 may be twelve thousand.
bool IsWhole(const std::optional<Numeral>& numeral, const Spelling& spelling) {
  if (!numeral || !numeral->exponent.empty()) return false;
  if (!numeral->has_mark) return true;
  return !spelling.java && numeral->fraction.find_first_not_of('0') == std::string_view::npos &&
         (numeral->fraction.size() != 3 || spelling.is_mark_stated);
}

std::optional<bool> ReadBoolean(std::string_view text, const Spelling& spelling) {
  const bool is_known = !spelling.java || EqualsIgnoringCase(text, "true") || EqualsIgnoringCase(text, "false");
  return is_known ? ReadTruth(text) : std::nullopt;
}

bool IsTime(ColumnType type) { return type == ColumnType::kDate || type == ColumnType::kTimestamp; }

// A spreadsheet may show a date with the time 00:00.
bool HasTimeOfDay(const Moment& moment) { return moment.wall != moment.day(); }

std::optional<Cell> ConvertTime(ColumnType type, const MomentReading& reading, Arena& arena) {
  if (reading.verdict != MomentReading::Verdict::kRead) return std::nullopt;
  const Moment& moment = reading.moment;
  if (type == ColumnType::kDate) {
    return HasTimeOfDay(moment) ? std::nullopt : std::optional(MomentCell({.wall = moment.wall}, arena));
  }
  const Moment whole = Moment::At(std::chrono::floor<std::chrono::seconds>(moment.utc()));
  if (!whole.is_in_range()) return std::nullopt;
  std::string text(MomentCell(whole, arena).text());
  text.pop_back();
  if (!reading.fraction.empty()) text.append(".").append(reading.fraction);
  if (moment.offset) text += 'Z';
  return Cell::Copy(Kind::kText, text, arena);
}

std::string ExplainTime(ColumnType type, DateOrder order, std::string_view text) {
  using enum MomentReading::Verdict;
  const MomentReading reading = ReadMoment(text, order);
  switch (reading.verdict) {
    case kRead:
      return type == ColumnType::kDate ? "has a time of day; give the column the type timestamp"
                                       : "is outside the years 1 to 9999 in UTC";
    case kNoSuchDay:
      return order == DateOrder::kUnstated ? "names a day or a time that does not exist"
                                           : "names a day or a time that does not exist, or is not in the date_order";
    case kAmbiguousOrder:
      return "could have the day or the month first; set date_order: dmy or mdy";
    case kShortYear:
      return "has a year of two digits; set date_order: dmy, mdy or ymd to read it as one from 1969 to 2068";
    case kUnknownZone:
      return "names its time zone by letters, which several zones may share; read it with parse_timestamp in a step";
    case kNotADate:
      break;
  }
  if (IsJsonNumber(text)) {
    return fmt::format(
        "is a number, not a {}; format a spreadsheet's column as dates before saving, or read seconds "
        "with from_epoch in a step",
        TypeName(type));
  }
  return fmt::format("is not a {0}; a step can read other spellings with parse_{0}", TypeName(type));
}

void MarkNulls(const std::vector<std::string>& nulls, Cell* cells, std::span<const Row> rows) {
  std::array<bool, 256> may_start{};
  std::fill_n(may_start.begin(), ' ' + 1, true);
  for (const std::string& spelling : nulls) may_start[static_cast<uint8_t>(spelling[0])] = true;
  for (const Row row : rows) {
    Cell& cell = cells[row];
    if ((cell.size > 0 && !may_start[static_cast<uint8_t>(*cell.data)]) || cell.kind != Kind::kText) continue;
    if (std::ranges::find(nulls, Trim(cell.text())) != nulls.end()) cell = Cell::Null();
  }
}

std::string ExplainNumber(ColumnType type, const Spelling& spelling, std::string_view text) {
  const std::string quoted = Quoted(text);
  const std::string failure = quoted + (type == ColumnType::kInteger ? " is not an integer" : " is not a number");
  std::string scratch;
  const auto read = [&](const Spelling& as) { return ReadAnyNumeral(TrimSpaces(text), as, scratch); };
  const auto converts_with = [&](char mark) {
    const Spelling stated{mark, true};
    return !spelling.java && (type == ColumnType::kNumber ? read(stated).has_value() : IsWhole(read(stated), stated));
  };
  if (IsWhole(read(spelling), spelling)) {
    return quoted + " is too large for an integer of 64 bits; give the column the type number";
  }
  const bool with_point = converts_with('.');
  const bool with_comma = converts_with(',');
  if (with_point && with_comma) return quoted + " can be read in two ways; set decimal_mark: comma or point";
  if (with_point || with_comma) {
    return fmt::format("{0}; set decimal_mark: {1} if fractions start with a {1}", failure,
                       with_comma ? "comma" : "point");
  }
  return type == ColumnType::kInteger && read(spelling) ? failure + "; give the column the type number" : failure;
}

std::optional<Cell> Convert(ColumnType type, const Spelling& spelling, Cell cell, Arena& arena) {
  if (cell.is_null()) return cell;
  const std::string_view text = spelling.java ? Trim(cell.text()) : TrimSpaces(cell.text());
  if (text.empty()) return spelling.java ? cell : Cell::Null();
  if (IsTime(type)) return ConvertTime(type, ReadMoment(text, spelling.date_order), arena);
  if (type == ColumnType::kBoolean) {
    const std::optional<bool> value = ReadBoolean(text, spelling);
    return value ? std::optional(Cell::Boolean(*value)) : std::nullopt;
  }
  std::string scratch;
  std::optional<Numeral> numeral = ReadAnyNumeral(text, spelling, scratch);
  std::optional<std::string> json;
  if (type == ColumnType::kNumber && numeral) {
    if (spelling.doubts_point && numeral->fraction.size() == 3 && !DecimalMarkOf(text)) return std::nullopt;
    json = spelling.java ? InJava(*numeral) : InJson(*numeral);
  } else if (IsWhole(numeral, spelling)) {
    numeral->fraction = {};
    if (const std::optional<int64_t> value = ParseInteger(InJson(*numeral))) json = std::to_string(*value);
  }
  return json ? std::optional(Cell::Copy(Kind::kNumber, *json, arena)) : std::nullopt;
}

}  // namespace

Spelling SpellingOf(const ReadOptions& options) {
  return {.decimal_mark = options.decimal_mark.value_or('.'),
          .is_mark_stated = options.decimal_mark.has_value(),
          .java = options.rules.keep_unconverted,
          .date_order = options.date_order,
          .nulls = options.nulls};
}

void ConvertColumn(ColumnType type, const Spelling& spelling, Cell* cells, std::span<const Row> rows, Arena& arena,
                   std::vector<Row>& failed) {
  if (!spelling.nulls.empty()) MarkNulls(spelling.nulls, cells, rows);
  // In lanes what they take, of the rest quickly what is common, and plainly what is left then.
  const auto convert_all = [&](auto take_group, auto take_quickly) {
    const auto take_row = [&](Row row) {
      Cell& cell = cells[row];
      if (take_quickly(cell)) [[likely]]
        return;
      if (const std::optional<Cell> converted = Convert(type, spelling, cell, arena)) {
        cell = *converted;
      } else {
        failed.push_back(row);
      }
    };
    InGroups(rows, [&](Row first) { return take_group(cells + first); }, take_row);
  };
  const auto no_lanes = [](Cell* /*group*/) { return ~uint64_t{0}; };
  if (type == ColumnType::kBoolean) {
    convert_all(TakeBooleans, [](Cell& /*cell*/) { return false; });
  } else if (type == ColumnType::kInteger) {
    convert_all(TakeShortIntegers, [](Cell& cell) { return TakeInteger(cell); });
  } else if (type == ColumnType::kNumber && spelling.decimal_mark == '.') {
    convert_all([&](Cell* group) { return TakeShortNumbers(group, spelling.doubts_point); },
                [&](Cell& cell) {
                  return !(spelling.doubts_point && MayGroupThousands(cell)) && TakeNumber(cell, '.', arena);
                });
  } else if (type == ColumnType::kNumber) {
    convert_all(no_lanes, [&, mark = spelling.decimal_mark](Cell& cell) { return TakeNumber(cell, mark, arena); });
  } else if (type == ColumnType::kDate) {
    convert_all(no_lanes, [](Cell& cell) { return TakeDate(cell); });
  } else if (type == ColumnType::kTimestamp) {
    convert_all(no_lanes, [&](Cell& cell) { return TakeTimestamp(cell, arena); });
  }
}

bool ConvertCell(ColumnType type, const Spelling& spelling, Cell& cell, Arena& arena) {
  std::vector<Row> failed;
  ConvertColumn(type, spelling, &cell, std::array<Row, 1>{}, arena, failed);
  return failed.empty();
}

bool MayMeanNull(std::string_view text) {
  constexpr std::string_view kWords[] = {"null", "(null)", "\\N", "none", "nil", "nan",
                                         "nat",  "na",     "n/a", "#n/a", "-"};
  return std::ranges::any_of(kWords, [&](std::string_view word) { return EqualsIgnoringCase(text, word); });
}

std::optional<char> DecimalMarkOf(std::string_view text) {
  std::string scratch;
  const auto fits = [&](char mark) { return ReadAnyNumeral(TrimSpaces(text), {mark, true}, scratch).has_value(); };
  const bool fits_point = fits('.');
  return fits_point != fits(',') ? std::optional(fits_point ? '.' : ',') : std::nullopt;
}

std::string ExplainFailure(ColumnType type, const Spelling& spelling, std::string_view text) {
  if (!spelling.java && MayMeanNull(Trim(text))) {
    return fmt::format("{} is not {} {}; add it to nulls if it stands for no value", Quoted(text),
                       type == ColumnType::kInteger ? "an" : "a", TypeName(type));
  }
  if (IsTime(type)) return Quoted(text) + " " + ExplainTime(type, spelling.date_order, TrimSpaces(text));
  if (type != ColumnType::kBoolean) return ExplainNumber(type, spelling, text);
  return fmt::format("{} is not a boolean ({})", Quoted(text),
                     spelling.java ? "true or false" : "true, false, yes, no, 1 or 0");
}

}  // namespace millrace
