#include "dialects/flume/options.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace millrace {

void FlumeOptions::Define(std::string_view definition) {
  const std::string_view name = definition.substr(0, definition.find('='));
  const std::string_view value = definition.substr(std::min(name.size() + 1, definition.size()));
  const auto require = [&](std::string_view supported) {
    if (EqualsIgnoringCase(value, supported)) return true;
    throw Error(Fault::kUsage, fmt::format("-D{} cannot be {}", name, Quoted(value)),
                fmt::format("{}, or leave it out", supported));
  };
  if (name == "flume.monitoring.type") {
    serves_counters = require("http");
  } else if (name == "flume.monitoring.port") {
    counters_address = value;
  } else if (name == "propertiesImplementation") {
    bare_variables = require("org.apache.flume.node.EnvVarResolverProperties");
  } else {
    LogWarning("-D{} has no effect", name);
  }
}

}  // namespace millrace
