#include "dialects/wso2/expression/lookup.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/error.h"
#include "base/java.h"
#include "base/text.h"
#include "expr/date_pattern.h"

namespace millrace::wso2 {
namespace {

std::optional<Property> AsProperty(std::optional<std::string> text) {
  if (!text) return std::nullopt;
  return Property{std::move(*text)};
}

Property SystemDate(const std::string& pattern) {
  thread_local std::map<std::string, DatePattern> patterns;
  constexpr size_t kMostKept = 32;
  if (patterns.size() > kMostKept) patterns.clear();
  try {
    return {patterns.try_emplace(pattern, pattern, DatePattern::kLocalZone).first->second.Format(WallNow())};
  } catch (const Error& error) {
    throw Error(Fault::kBadRecord, error.Describe());
  }
}

}  // namespace

std::optional<Property> GetProperty(Project& project, Message& message, const std::string& name) {
  if (name == "MessageID") return Property{message.Id()};
  if (name == "To") return Property{message.to};
  if (name == "SYSTEM_DATE") return SystemDate("M/d/yy h:mm a");
  if (name == "SYSTEM_TIME") return Property{std::to_string(EpochMillis())};
  if (const Property* found = message.properties().Find(name)) return *found;
  if (project.Find("localEntry", name) == nullptr) return std::nullopt;
  std::optional<Property> entry = AsProperty(project.Resource(name));
  if (entry && !project.Find("localEntry", name)->children.empty()) entry->type = Property::Type::kXml;
  return entry;
}

std::optional<Property> GetProperty(Project& project, Message& message, const std::string& scope,
                                    const std::string& name) {
  if (scope == "SYSTEM_DATE") return SystemDate(name);
  if (scope == "default") return GetProperty(project, message, name);
  if (scope == "registry") return AsProperty(project.Resource(name));
  if (scope == "file") return AsProperty(project.FileProperty(name));
  if (scope == "env" || scope == "system") {
    const char* variable = std::getenv(name.c_str());
    return variable == nullptr ? std::nullopt : AsProperty(variable);
  }
  const std::optional<Scope> known = ScopeNamed(scope);
  if (!known) throw Error(Fault::kBadRecord, fmt::format("get-property has no scope {}", Quoted(scope)));
  const Property* found = message.properties(*known).Find(name);
  return found == nullptr ? std::nullopt : std::optional(*found);
}

std::optional<Scope> ScopeOfPrefix(std::string_view prefix) {
  if (prefix == "ctx") return Scope::kDefault;
  if (prefix == "trp") return Scope::kTransport;
  if (prefix == "axis2") return Scope::kAxis2;
  return std::nullopt;
}

}  // namespace millrace::wso2
