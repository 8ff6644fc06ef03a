#pragma once

// Each target feeds arbitrary bytes to one family of parsers. It may refuse them with an Error. Any other exception, a
// failed expectation, a sanitizer's report or a hang is a finding.

#include <string_view>
#include <utility>
#include <vector>

namespace millrace::fuzz {

struct Target {
  std::string_view name;  // Also of its folder under inputs/.
  void (*feed)(std::string_view input);
};

std::vector<Target> ReaderTargets();
std::vector<Target> LanguageTargets();
std::vector<Target> ConfigTargets();
std::vector<Target> WireTargets();

// Throws std::out_of_range if there is no such target.
void Feed(std::string_view target, std::string_view input);

// What stands before and after the first `separator`, for an input with two parts.
std::pair<std::string_view, std::string_view> Cut(std::string_view input, char separator);

}  // namespace millrace::fuzz
