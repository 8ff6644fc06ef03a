#pragma once

// What templates can call: Go's own functions, and the commonest of the Sprig library's.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/value.h"

namespace millrace::conduit {

struct TemplateFunction {
  std::string_view name;
  size_t least;
  size_t most;
  Value (*call)(std::span<const Value> arguments);  // Null for `and` and `or`, which do not evaluate every argument.
};

const std::vector<TemplateFunction>& TemplateFunctions();

bool IsTruthy(const Value& value);

// As Go's %v, but raw data is shown as text.
std::string Printed(const Value& value);

// As Go's strconv.ParseBool.
std::optional<bool> ParseGoBoolean(std::string_view text);

}  // namespace millrace::conduit
