#pragma once

// What may follow a value in Simple: [key], [0], [last], .name, .method(arguments), and any of them after a "?".
// Whatever compiles throws Fault::kUsage.

#include <string_view>
#include <vector>

#include "dialects/camel/message/exchange.h"

namespace millrace::camel {

Formula Navigate(Formula start, std::string_view path);

// A path that starts with a name in one of the exchange's bags. Of a name with dots, the longest that is there counts.
Formula NavigateFrom(Bag Exchange::* bag, std::string_view path);

// For the manual.
std::vector<std::string_view> MethodNames();

}  // namespace millrace::camel
