#include "targets.h"

#include <map>

#include "base/error.h"
#include "base/log.h"

namespace millrace::fuzz {

void Feed(std::string_view target, std::string_view input) {
  static const auto targets = [] {
    std::map<std::string_view, Target> by_name;
    for (const auto& family : {ReaderTargets(), LanguageTargets(), ConfigTargets(), WireTargets()}) {
      for (const Target& each : family) by_name.emplace(each.name, each);
    }
    return by_name;
  }();
  SetLogLevel(LogLevel::kNothing);
  try {
    targets.at(target).feed(input);
  } catch (const Error&) {
    return;
  }
}

std::pair<std::string_view, std::string_view> Cut(std::string_view input, char separator) {
  const size_t at = input.find(separator);
  return {input.substr(0, at), at == std::string_view::npos ? "" : input.substr(at + 1)};
}

}  // namespace millrace::fuzz
