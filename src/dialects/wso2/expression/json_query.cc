#include "dialects/wso2/expression/json_query.h"

#include <fmt/core.h>

#include "base/text.h"
#include "data/json.h"
#include "dialects/wso2/expression/lookup.h"
#include "expr/regex.h"

namespace millrace::wso2 {

JsonQuery::JsonQuery(std::string_view text) : text_(Trim(text)) {
  static const Regex on_property(R"((?s)\$(ctx|trp|axis2):([\w-]+)(.*))");
  std::string path = text_;
  if (Regex::Groups parts; on_property.Matches(text_, &parts)) {
    scope_ = ScopeOfPrefix(parts[1]);
    property_ = parts[2];
    path = fmt::format("${}", parts[3]);
  }
  path_ = JsonPath::Parse(path == "$." ? "$" : path);
}

Property JsonQuery::Evaluate(Message& message) const {
  if (scope_) {
    thread_local Arena scratch;
    scratch.Reset();
    return PropertyOf(Select(message, scratch));
  }
  const bool whole = path_.segments().empty() && message.body().type == Body::Type::kJson;
  if (whole) return {message.body().text, Property::Type::kJson};
  return PropertyOf(path_.Evaluate(message.Json(), message.arena()));
}

Cell JsonQuery::Root(Message& message, Arena& arena) const {
  if (!scope_) return Cell::Copy(message.Json().kind, message.Json().text(), arena);
  const std::string_view text = message.properties(*scope_).Text(property_);
  try {
    return text.empty() ? Cell::Absent() : ParseJson(text, arena);
  } catch (const JsonError& error) {
    throw Error(Fault::kBadRecord, fmt::format("the property {} is not JSON: {}", property_, error.what()));
  }
}

size_t JsonQuery::Edit(Message& message, Arena& arena, const std::function<Cell(Cell)>& change) const {
  const Cell root = Root(message, arena);
  size_t count = 0;
  const auto counted = [&](Cell value) {
    ++count;
    return change(value);
  };
  const Cell edited = path_.segments().empty() ? counted(root) : path_.Replace(root, counted, arena);
  if (count == 0) return 0;
  if (scope_) {
    message.properties(*scope_).Set(property_, {JsonText(edited), Property::Type::kJson});
  } else {
    message.SetBody(Body::Type::kJson, JsonText(edited));
  }
  return count;
}

std::optional<std::pair<JsonQuery, std::string>> JsonQuery::SplitOffKey() const {
  static const Regex last_key(R"((?s)(.+?)(?:\.[^.\[\]]+|\.?\['[^']*'\]|\.?\["[^"]*"\]))");
  if (path_.segments().empty()) return std::nullopt;
  const JsonPath::Segment& last = path_.segments().back();
  Regex::Groups parts;
  if (last.keys.size() != 1 || last.deep || !last_key.Matches(text_, &parts)) return std::nullopt;
  return std::pair(JsonQuery(parts[1]), last.keys[0]);
}

}  // namespace millrace::wso2
