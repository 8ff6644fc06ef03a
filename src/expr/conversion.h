#pragma once

// How a cell is read as what an operator or a function needs. Cells of a CSV file are text until they are typed, so
// text converts wherever it can mean only one thing, and blank text is then null. All else throws Fault::kBadRecord.

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/decimal.h"
#include "data/cell.h"
#include "expr/moment.h"

namespace millrace::expr {

// What is known of a value before any record is seen. Any of them may also be null.
enum class Type : uint8_t { kAny, kBoolean, kNumber, kText, kTime, kJson };

std::string_view Describe(Type type);  // "a number"

// Null, or text with nothing but spaces.
bool IsBlank(Cell cell);

Decimal ToNumberSlowly(Cell cell);

// The cell must not be blank, here and in the next three.
inline Decimal ToNumber(Cell cell) {
  Decimal number;
  return Decimal::ParseShort(cell.text(), number) ? number : ToNumberSlowly(cell);
}
int64_t ToInteger(Cell cell);
bool ToBoolean(Cell cell);
Moment ToMoment(Cell cell);

// A number, a boolean, an object or an array gives its JSON. The cell must not be null.
std::string_view ToText(Cell cell);

// Nothing if the cell is blank.
inline std::optional<bool> ToTruth(Cell cell) {
  if (cell.kind == Kind::kBoolean) return cell.is_true();
  return IsBlank(cell) ? std::nullopt : std::optional(ToBoolean(cell));
}

Cell LongNumberCell(Decimal number, Arena& arena);

inline Cell NumberCell(const Decimal& number, Arena& arena) {
  if (!number.is_short()) return LongNumberCell(number, arena);
  return Cell::Of(Kind::kNumber, number.SpellShort(arena.Allocate(Decimal::kShortRoom)));
}

// Throws if a text of this size is more than an expression may make.
void CheckTextSize(uint64_t size);

// How two cells are compared where their kinds leave it open.
enum class Collation {
  kLiteral,  // Two texts byte by byte. Text beside a number or a boolean must convert.
  kNatural,  // The same, but two texts that both spell numbers, or both dates, are compared as such.
  kText,     // As kLiteral, but text that does not convert is compared with the other side's text.
  kTime,     // Both as dates.
};

// For two values of these types, which are to be put in order or only told apart.
Collation CollationFor(Type a, Type b, bool orders);

// Below, at or above zero. Nothing if either is null.
std::optional<int> Compare(Cell a, Cell b, Collation collation);

}  // namespace millrace::expr
