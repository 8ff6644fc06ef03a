#pragma once

// The comparisons of Simple's predicates.

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "base/decimal.h"
#include "dialects/camel/message/object.h"

namespace millrace::camel {

struct Operator {
  using Test = std::function<bool(const Object& left)>;

  std::string_view name;
  std::string_view negation;  // May be empty.

  // Is called only once if the right side is fixed. Throws Fault::kUsage if it is no pattern, range or class.
  Test (*bind)(const Object& right);
};

// By its name or its negation. Throws Fault::kUsage.
const Operator& OperatorNamed(std::string_view name);

std::vector<std::string_view> OperatorNames();

// Of a number, a Date, or a text that spells a number.
std::optional<Decimal> NumberIn(const Object& value);

}  // namespace millrace::camel
