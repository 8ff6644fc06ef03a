#include "data/json_path_filter.h"

#include <algorithm>
#include <compare>
#include <cstdlib>
#include <string>

#include "base/utf8.h"
#include "data/json.h"

namespace millrace {
namespace {

using Operator = JsonPath::Filter::Operator;

// Wide enough to tell any two 64-bit integers apart.
long double NumberOf(Cell cell) { return std::strtold(std::string(cell.text()).c_str(), nullptr); }

bool IsTextOrNumber(Cell cell) { return cell.kind == Kind::kText || cell.kind == Kind::kNumber; }

// A number and a string are ordered by their text, as in Jayway.
std::partial_ordering Compare(Cell left, Cell right) {
  if (!IsTextOrNumber(left) || !IsTextOrNumber(right)) return std::partial_ordering::unordered;
  if (left.kind == Kind::kNumber && right.kind == Kind::kNumber) return NumberOf(left) <=> NumberOf(right);
  return left.text() <=> right.text();
}

// A number equals a string that spells it. What is absent equals nothing, not even null.
bool Equal(Cell left, Cell right) {
  if (IsTextOrNumber(left)) return std::is_eq(Compare(left, right));
  return left.kind != Kind::kAbsent && left.kind == right.kind && left.text() == right.text();
}

template <typename Test>
bool AnyItem(Cell array, Arena& arena, Test test) {
  if (!array.is_array()) return false;
  for (JsonCursor item(array, arena); item.Next();) {
    if (test(item.value())) return true;
  }
  return false;
}

bool Holds(Cell array, Cell value, Arena& arena) {
  return AnyItem(array, arena, [&](Cell item) { return Equal(item, value); });
}

bool Overlap(Cell one, Cell other, Arena& arena) {
  return AnyItem(one, arena, [&](Cell item) { return Holds(other, item, arena); });
}

bool IsSubset(Cell part, Cell whole, Arena& arena) {
  return part.is_array() && whole.is_array() &&
         !AnyItem(part, arena, [&](Cell item) { return !Holds(whole, item, arena); });
}

// The characters of a string, or the items or members of a container.
std::optional<size_t> SizeOf(Cell cell, Arena& arena) {
  if (cell.kind == Kind::kText) return CountCharacters(cell.text());
  if (cell.kind != Kind::kJson) return std::nullopt;
  return JsonSize(cell, arena);
}

bool Relates(Operator op, Cell left, Cell right, Arena& arena) {
  switch (op) {
    case Operator::kEqual:
      return Equal(left, right);
    case Operator::kNotEqual:
      return !Equal(left, right);
    case Operator::kIdentical:
      return left.kind == right.kind && Equal(left, right);
    case Operator::kNotIdentical:
      return left.kind != right.kind || !Equal(left, right);
    case Operator::kLess:
      return std::is_lt(Compare(left, right));
    case Operator::kLessOrEqual:
      return std::is_lteq(Compare(left, right));
    case Operator::kGreater:
      return std::is_gt(Compare(left, right));
    case Operator::kGreaterOrEqual:
      return std::is_gteq(Compare(left, right));
    case Operator::kIn:
      return Holds(right, left, arena);
    case Operator::kNotIn:
      return !Holds(right, left, arena);
    case Operator::kContains:
      if (left.kind != Kind::kText) return Holds(left, right, arena);
      return right.kind == Kind::kText && left.text().find(right.text()) != std::string_view::npos;
    case Operator::kAll:
      return IsSubset(right, left, arena);
    case Operator::kSubsetOf:
      return IsSubset(left, right, arena);
    case Operator::kAnyOf:
      return Overlap(left, right, arena);
    case Operator::kNoneOf:
      return left.is_array() && right.is_array() && !Overlap(left, right, arena);
    case Operator::kSize:
      return right.kind == Kind::kNumber && SizeOf(left, arena) == NumberOf(right);
    case Operator::kEmpty: {
      const std::optional<size_t> size = SizeOf(left, arena);
      return size.has_value() && (*size == 0) == right.is_true();
    }
    default:
      return false;
  }
}

}  // namespace

bool JsonPath::Filter::Accepts(Cell current, Cell root, Arena& arena) const {
  const auto accepts = [&](const Filter& term) { return term.Accepts(current, root, arena); };
  const auto value_of = [&](const Operand& operand) {
    if (!operand.path) return Cell::Of(operand.kind, operand.literal.view());
    return operand.path->Evaluate(operand.from_root ? root : current, root, arena);
  };
  const auto matches = [&](Cell cell) { return !cell.is_null() && cell.kind != Kind::kJson && matcher(cell.text()); };
  switch (op) {
    case Operator::kAnd:
      return std::ranges::all_of(terms, accepts);
    case Operator::kOr:
      return std::ranges::any_of(terms, accepts);
    case Operator::kNot:
      return !accepts(terms.front());
    case Operator::kExists:
      return !left.path->Select(left.from_root ? root : current, root, arena).empty();
    case Operator::kMatches: {
      const Cell value = value_of(left);
      return matches(value) || AnyItem(value, arena, matches);
    }
    default:
      return Relates(op, value_of(left), value_of(right), arena);
  }
}

}  // namespace millrace
