#include "data/truth.h"

#include <utility>

#include "base/text.h"

namespace millrace {

std::optional<bool> ReadTruth(std::string_view word) {
  constexpr std::pair<std::string_view, std::string_view> kPairs[] = {{"true", "false"},
                                                                      {"1", "0"},
                                                                      {"yes", "no"},
                                                                      {"t", "f"},
                                                                      {"y", "n"},
                                                                      {"wahr", "falsch"},
                                                                      {"vrai", "faux"},
                                                                      {"waar", "onwaar"},
                                                                      {"verdadero", "falso"},
                                                                      {"verdadeiro", "falso"},
                                                                      {"vero", "falso"}};
  const auto is = [word](std::string_view known) {
    return word.size() == known.size() && EqualsIgnoringCase(word, known);
  };
  for (const auto& [yes, no] : kPairs) {
    if (is(yes)) return true;
    if (is(no)) return false;
  }
  return std::nullopt;
}

}  // namespace millrace
