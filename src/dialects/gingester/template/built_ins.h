#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "expr/node.h"

namespace millrace::gingester {

// `operands` are the value before the ?, then the arguments. Null if there is no such built-in. Throws Fault::kUsage.
expr::NodePtr MakeBuiltIn(std::string_view name, const expr::Nodes& operands);

// One that tells where a loop is, such as ?index. Null if `name` is none of those.
expr::NodePtr MakeLoopBuiltIn(std::string_view name, std::string variable);

std::vector<std::string_view> BuiltInNames();

}  // namespace millrace::gingester
