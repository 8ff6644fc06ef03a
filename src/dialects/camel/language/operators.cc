#include "dialects/camel/language/operators.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "dialects/camel/message/exception.h"
#include "expr/java_regex.h"
#include "expr/letter_case.h"

namespace millrace::camel {
namespace {

std::string Folded(const Object& value) { return FoldedCase(value.ToText()); }

using Left = const Object&;
using Right = const Object&;
using Test = Operator::Test;

bool AreEqual(Left a, Right b) {
  if (a.is_null() || b.is_null()) return a.is_null() && b.is_null();
  if (a.is_number() || b.is_number()) {
    if (const auto x = NumberIn(a), y = NumberIn(b); x && y) return *x == *y;
  }
  const bool has_boolean = a.type() == Object::Type::kBoolean || b.type() == Object::Type::kBoolean;
  return has_boolean ? EqualsIgnoringCase(a.ToText(), b.ToText()) : a.ToBytes() == b.ToBytes();
}

// Every attribute is text, so two that both spell numbers are put in order as numbers.
std::partial_ordering Order(Left a, Right b) {
  if (a.is_null() || b.is_null()) return std::partial_ordering::unordered;
  if (const auto x = NumberIn(a), y = NumberIn(b); x && y) return *x <=> *y;
  return a.ToText() <=> b.ToText();
}

bool Contains(Left a, Right b) {
  if (a.is_list()) return std::ranges::any_of(a.items(), [&](Left item) { return AreEqual(item, b); });
  return a.ToText().find(b.ToText()) != std::string::npos;
}

bool IsIn(Left a, Right b) {
  if (b.is_list()) return Contains(b, a);
  const std::string list = b.ToText();
  return std::ranges::any_of(Split(list, ','), [&](std::string_view item) {
    return AreEqual(a, Object::String(item)) || AreEqual(a, Object::String(Trim(item)));
  });
}

template <bool (*kTest)(Left, Right)>
Test Plain(Right b) {
  return [b](Left a) { return !a.is_null() && !b.is_null() && kTest(a, b); };
}

Test Equal(Right b) {
  return [b](Left a) { return AreEqual(a, b); };
}

Test EqualFolded(Right b) {
  return [b](Left a) { return a.is_null() == b.is_null() && Folded(a) == Folded(b); };
}

Test Matching(Right b) {
  return [regex = JavaRegex(b.ToText())](Left a) { return !a.is_null() && regex.Matches(a.ToText()); };
}

Test InRange(Right b) {
  const std::string range = b.ToText();
  const size_t dots = std::min(range.find(".."), range.size());
  const auto least = Decimal::Parse(Trim(range.substr(0, dots)));
  const auto most = Decimal::Parse(Trim(range.substr(std::min(dots + 2, range.size()))));
  if (!least || !most) throw Error(Fault::kUsage, Quoted(range) + " is not a range", "two numbers, as in '10..19'");
  return [least, most](Left a) {
    const std::optional<Decimal> number = NumberIn(a);
    return number && *number >= *least && *number <= *most;
  };
}

Test OfClass(Right b) {
  const std::string name = b.ToText();
  if (!name.ends_with("Exception") && !name.ends_with("Throwable")) {
    return [type = JavaClass(name)](Left a) { return type.Holds(a); };
  }
  return [ancestor = ExceptionClass(name)](Left a) { return DistanceTo(ancestor, a).has_value(); };
}

bool IsAbove(Left a, Right b) { return std::is_gt(Order(a, b)); }
bool IsAtLeast(Left a, Right b) { return std::is_gteq(Order(a, b)); }
bool IsBelow(Left a, Right b) { return std::is_lt(Order(a, b)); }
bool IsAtMost(Left a, Right b) { return std::is_lteq(Order(a, b)); }
bool ContainsFolded(Left a, Right b) { return Folded(a).find(Folded(b)) != std::string::npos; }
bool StartsWith(Left a, Right b) { return a.ToText().starts_with(b.ToText()); }
bool EndsWith(Left a, Right b) { return a.ToText().ends_with(b.ToText()); }

constexpr Operator kOperators[] = {
    {"==", "!=", Equal},
    {"=~", "!=~", EqualFolded},
    {">", "", Plain<IsAbove>},
    {">=", "", Plain<IsAtLeast>},
    {"<", "", Plain<IsBelow>},
    {"<=", "", Plain<IsAtMost>},
    {"contains", "!contains", Plain<Contains>},
    {"~~", "!~~", Plain<ContainsFolded>},
    {"startsWith", "!startsWith", Plain<StartsWith>},
    {"endsWith", "!endsWith", Plain<EndsWith>},
    {"regex", "!regex", Matching},
    {"in", "!in", Plain<IsIn>},
    {"range", "!range", InRange},
    {"is", "!is", OfClass},
};

}  // namespace

const Operator& OperatorNamed(std::string_view name) {
  for (const Operator& known : kOperators) {
    if (known.name == name || known.negation == name) return known;
  }
  throw Error(Fault::kUsage, Quoted(name) + " is not an operator",
              "one of " + Join(OperatorNames(), " ") + ", with a space on each side");
}

std::vector<std::string_view> OperatorNames() {
  std::vector<std::string_view> names;
  for (const Operator& known : kOperators) {
    names.push_back(known.name);
    if (!known.negation.empty()) names.push_back(known.negation);
  }
  return names;
}

std::optional<Decimal> NumberIn(const Object& value) {
  return value.type() == Object::Type::kDate ? Decimal::Parse(value.text()) : Decimal::Parse(Trim(value.ToText()));
}

}  // namespace millrace::camel
