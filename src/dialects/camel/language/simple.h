#pragma once

// The Simple language. Whatever compiles throws Fault::kUsage. A function inside another gives a value, and is never
// read as more of the expression.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/camel/message/exchange.h"

namespace millrace::camel {

Formula CompileSimple(std::string_view text);
Formula CompileSimplePredicate(std::string_view text);

bool HasFunction(std::string_view text);

// Compiles text with functions in it, as CompileSimple does, but without escapes. A value that lands between quotes has
// its own quotes and backslashes escaped.
Formula CompileQueryText(std::string_view text);

// The first of `wanted` from `from` on that is outside functions, quotes and brackets; npos if there is none.
size_t FindOutside(std::string_view text, std::string_view wanted, size_t from = 0);

// Split at such commas, and trimmed, unless one is only spaces. An empty text has none.
std::vector<std::string_view> SplitArguments(std::string_view text);

// Text in quotes, a number, true, false, null, or else whatever CompileSimple takes.
Formula CompileArgument(std::string_view text);

std::string_view Unquoted(std::string_view text);

// What is between "${" and "}" (simple_functions.cc).

struct SimpleFunction {
  std::string_view names;  // With spaces between.
  std::string_view usage;
  std::string_view summary;
  Formula (*compile)(std::string_view rest);  // Of what follows the name.
};

std::span<const SimpleFunction> SimpleFunctions();
Formula CompileFunction(std::string_view text);

}  // namespace millrace::camel
