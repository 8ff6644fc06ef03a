#include "expr/conversion.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "data/truth.h"

namespace millrace::expr {
namespace {

[[noreturn]] void Refuse(Cell cell, std::string_view cause, const char* hint = "") {
  const bool is_plain = cell.kind == Kind::kNumber || cell.kind == Kind::kBoolean;
  const std::string value = cell.is_object()             ? "an object"
                            : cell.is_array()            ? "an array"
                            : cell.kind == Kind::kBytes  ? "a run of bytes"
                            : is_plain && cell.size < 80 ? std::string(cell.text())
                                                         : Quoted(cell.text());
  throw Error(Fault::kBadRecord, fmt::format("{} {}", value, cause), hint);
}

template <typename T>
int Order(const T& a, const T& b) {
  const auto order = a <=> b;
  return static_cast<int>(order > 0) - static_cast<int>(order < 0);
}

int CompareNaturally(std::string_view a, std::string_view b) {
  if (const std::optional<Decimal> left = Decimal::Parse(Trim(a))) {
    if (const std::optional<Decimal> right = Decimal::Parse(Trim(b))) return Order(*left, *right);
  }
  // Two digits for a year are as likely to end a version or a code.
  const auto is_date = [](const MomentReading& reading) {
    using enum MomentReading::Verdict;
    return reading.verdict == kRead || reading.verdict == kAmbiguousOrder || reading.verdict == kUnknownZone;
  };
  if (is_date(ReadMoment(a)) && is_date(ReadMoment(b))) return Order(ParseMoment(a).utc(), ParseMoment(b).utc());
  return Order(a, b);
}

// Whether `text` can be read as a value of the kind of `other`.
bool ConvertsLike(Cell text, Cell other) {
  if (other.kind == Kind::kNumber) return Decimal::Parse(Trim(text.text())).has_value();
  return other.kind == Kind::kBoolean && ReadTruth(Trim(text.text())).has_value();
}

}  // namespace

std::string_view Describe(Type type) {
  constexpr std::array<std::string_view, 6> kNames = {"a value", "true or false", "a number",
                                                      "text",    "a date",        "an object or an array"};
  return kNames[static_cast<size_t>(type)];
}

bool IsBlank(Cell cell) {
  if (cell.kind != Kind::kText) return cell.is_null();
  return cell.size == 0 || (*cell.data <= ' ' && Trim(cell.text()).empty());
}

Decimal ToNumberSlowly(Cell cell) {
  const std::string_view text = Trim(cell.text());
  if (const std::optional<Decimal> number = Decimal::Parse(text)) return *number;
  if (IsJsonNumber(text)) Refuse(cell, "has more than 38 digits");
  if (text.find(',') == std::string_view::npos || cell.kind != Kind::kText) Refuse(cell, "is not a number");
  Refuse(cell, "is not a plain number", "name its decimal mark, as in number(x, ',') or number(x, '.')");
}

Cell LongNumberCell(Decimal number, Arena& arena) {
  Decimal::Spelling room;
  return Cell::Copy(Kind::kNumber, number.Spell(room), arena);
}

int64_t ToInteger(Cell cell) {
  const Decimal number = ToNumber(cell);
  if (const std::optional<int64_t> integer = number.ToInteger()) return *integer;
  if (number.Round(0) == number) Refuse(cell, "is too large for an integer of 64 bits");
  Refuse(cell, "is not a whole number", "round(), floor() or trunc() it");
}

bool ToBoolean(Cell cell) {
  if (const std::optional<bool> truth = ReadTruth(Trim(cell.text()))) return *truth;
  Refuse(cell, "is neither true nor false");
}

Moment ToMoment(Cell cell) { return ParseMoment(ToText(cell)); }

std::string_view ToText(Cell cell) {
  if (cell.kind == Kind::kBytes && !IsUtf8(cell.text())) Refuse(cell, "is not UTF-8 text", "to_base64() or hex()");
  return cell.text();
}

void CheckTextSize(uint64_t size) {
  if (size > (256 << 20)) throw Error(Fault::kBadRecord, "the result would be over 256 MiB of text");
}

Collation CollationFor(Type a, Type b, bool orders) {
  const auto either = [&](Type type) { return a == type || b == type; };
  if (either(Type::kTime)) return Collation::kTime;
  if (either(Type::kText) && !either(Type::kNumber) && !either(Type::kBoolean)) return Collation::kText;
  return orders ? Collation::kNatural : Collation::kLiteral;
}

std::optional<int> Compare(Cell a, Cell b, Collation collation) {
  if (a.is_null() || b.is_null()) return std::nullopt;
  const auto either = [&](Kind kind) { return a.kind == kind || b.kind == kind; };
  const bool both_text = a.kind >= Kind::kText && b.kind >= Kind::kText;
  if (collation == Collation::kText && either(Kind::kText) && !either(Kind::kJson)) {
    if (both_text || !(a.kind == Kind::kText ? ConvertsLike(a, b) : ConvertsLike(b, a)))
      return Order(a.text(), b.text());
  }
  if (collation == Collation::kLiteral && (both_text || (a.kind == Kind::kJson && b.kind == Kind::kJson))) {
    return Order(a.text(), b.text());
  }
  if (either(Kind::kJson)) Refuse(a.kind == Kind::kJson ? a : b, "cannot be compared like this", "name a part of it");
  if (IsBlank(a) || IsBlank(b)) return std::nullopt;
  if (collation == Collation::kTime) return Order(ToMoment(a).utc(), ToMoment(b).utc());
  if (both_text) return CompareNaturally(a.text(), b.text());
  if (either(Kind::kBoolean)) return Order(ToBoolean(a), ToBoolean(b));
  return Order(ToNumber(a), ToNumber(b));
}

}  // namespace millrace::expr
