#pragma once

#include <string>
#include <string_view>

namespace millrace {

// Spells as %XX every byte but letters, digits, "-._~" and those in `kept`.
std::string PercentEncode(std::string_view text, std::string_view kept = {});

}  // namespace millrace
