#pragma once

#include <optional>
#include <string_view>

namespace millrace {

// true, yes, y, t, 1 and their opposites, and the first as spreadsheets save it in other languages. In any letter case.
std::optional<bool> ReadTruth(std::string_view word);

}  // namespace millrace
