#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace millrace {

using Names = std::initializer_list<std::string_view>;

inline bool IsOneOf(std::string_view name, Names names) { return std::ranges::find(names, name) != names.end(); }

}  // namespace millrace
