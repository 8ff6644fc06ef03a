#include "format/column_type.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "data/json_scan.h"

namespace millrace {
namespace {

// The quick checks pass only cells that Convert would leave as they are. They read past the end of a cell.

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

inline bool IsPlainInteger(const Cell& cell) {
  const size_t sign = cell.data[0] == '-' ? 1 : 0;
  return cell.size > sign && CountDigits(cell.data + sign) >= cell.size - sign &&
         (cell.data[sign] != '0' || cell.size == 1);
}

inline bool IsPlainNumber(const Cell& cell) {
  const size_t sign = cell.data[0] == '-' ? 1 : 0;
  const size_t point = sign + CountDigits(cell.data + sign);
  if (point >= cell.size) return IsPlainInteger(cell);
  const size_t fraction = cell.size - point - 1;
  constexpr size_t kLongestBelowOne = 8;  // Java writes 0.000001, but 1E-7.
  return point > sign && cell.data[point] == '.' && fraction > 0 && CountDigits(cell.data + point + 1) >= fraction &&
         (cell.data[sign] != '0' || (point == 1 && cell.size <= kLongestBelowOne));
}

// Without a branch on which of the two it is.
bool IsPlainBoolean(const Cell& cell) {
  const uint64_t word = LoadWord(cell.data);
  const uint64_t size = cell.size;
  const uint64_t unlike_true = (word ^ LoadWord(Cell::Boolean(true).data)) << 32 | (size ^ 4);
  const uint64_t unlike_false = (word ^ LoadWord(Cell::Boolean(false).data)) << 24 | (size ^ 5);
  return std::min(unlike_true, unlike_false) == 0;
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

bool IsWhole(const std::optional<Numeral>& numeral) {
  return numeral && !numeral->has_mark && numeral->exponent.empty();
}

std::optional<bool> ReadBoolean(std::string_view text, Spelling spelling) {
  const std::string word = AsciiLower(text);
  if (word == "true" || (!spelling.java && (word == "yes" || word == "1"))) return true;
  if (word == "false" || (!spelling.java && (word == "no" || word == "0"))) return false;
  return std::nullopt;
}

std::optional<Cell> Convert(ColumnType type, Spelling spelling, Cell cell, Arena& arena) {
  if (cell.kind == Kind::kAbsent) return cell;
  const std::string_view text = Trim(cell.text());
  if (text.empty()) return spelling.java ? cell : Cell::Null();
  if (type == ColumnType::kBoolean) {
    const std::optional<bool> value = ReadBoolean(text, spelling);
    return value ? std::optional(Cell::Boolean(*value)) : std::nullopt;
  }
  const std::optional<Numeral> numeral = ReadNumeral(text, spelling.decimal_mark);
  std::optional<std::string> json;
  if (type == ColumnType::kNumber && numeral) {
    json = spelling.java ? InJava(*numeral) : InJson(*numeral);
  } else if (IsWhole(numeral)) {
    if (const std::optional<int64_t> value = ParseInteger(InJson(*numeral))) json = std::to_string(*value);
  }
  return json ? std::optional(Cell::Copy(Kind::kNumber, *json, arena)) : std::nullopt;
}

}  // namespace

void ConvertColumn(ColumnType type, Spelling spelling, Cell* cells, std::span<const Row> rows, Arena& arena,
                   std::vector<Row>& failed) {
  const auto convert_all = [&](Kind kind, auto is_plain) {
    for (const Row row : rows) {
      Cell& cell = cells[row];
      if (is_plain(cell)) [[likely]] {
        cell.kind = kind;
      } else if (const std::optional<Cell> converted = Convert(type, spelling, cell, arena)) {
        cell = *converted;
      } else {
        failed.push_back(row);
      }
    }
  };
  if (type == ColumnType::kBoolean) {
    convert_all(Kind::kBoolean, [](const Cell& cell) { return IsPlainBoolean(cell); });
  } else if (type == ColumnType::kNumber && spelling.decimal_mark == '.') {
    convert_all(Kind::kNumber, [](const Cell& cell) { return IsPlainNumber(cell); });
  } else if (type != ColumnType::kString) {
    convert_all(Kind::kNumber, [](const Cell& cell) { return IsPlainInteger(cell); });
  }
}

std::string ExplainFailure(ColumnType type, Spelling spelling, std::string_view text) {
  const std::string quoted = Quoted(text);
  text = Trim(text);
  if (type == ColumnType::kBoolean) {
    return fmt::format("{} is not a boolean ({})", quoted,
                       spelling.java ? "true or false" : "true, false, yes, no, 1 or 0");
  }
  const std::optional<Numeral> numeral = ReadNumeral(text, spelling.decimal_mark);
  if (type == ColumnType::kInteger) {
    if (!numeral) return quoted + " is not an integer";
    return fmt::format("{} {}; give the column the type number", quoted,
                       IsWhole(numeral) ? "is too large for an integer of 64 bits" : "is not an integer");
  }
  const bool wants_comma = spelling.decimal_mark == '.';
  if (numeral || !ReadNumeral(text, wants_comma ? ',' : '.')) return quoted + " is not a number";
  return fmt::format("{0} is not a number; set decimal_mark: {1} if the {1} starts its fraction", quoted,
                     wants_comma ? "comma" : "point");
}

}  // namespace millrace
