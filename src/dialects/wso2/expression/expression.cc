#include "dialects/wso2/expression/expression.h"

#include "base/text.h"
#include "config/report.h"
#include "dialects/wso2/expression/lookup.h"
#include "expr/regex.h"

namespace millrace::wso2 {

Expression::Expression(const ConfigNode& source, const Element& at, Project& project, Problems& problems)
    : project_(&project) {
  constexpr std::string_view kJsonEval = "json-eval(";
  const std::string_view text = Trim(source.text);
  Reporting(source.place, problems, [&] {
    const bool is_wrapped = text.starts_with(kJsonEval) && text.ends_with(')');
    if (is_wrapped || (at.Attribute("evaluator") == "json" && !FindShortcut(text))) {
      json_.emplace(is_wrapped ? text.substr(kJsonEval.size(), text.size() - kJsonEval.size() - 1) : text);
    } else {
      xpath_.emplace(text, at.namespaces, project);
      shortcut_ = FindShortcut(text);
    }
    if (shortcut_ && !shortcut_->variable) {
      Message empty;
      GetProperty(project, empty, shortcut_->scope, shortcut_->name);  // Shows a wrong scope or date pattern now.
    }
  });
}

std::optional<Expression::Shortcut> Expression::FindShortcut(std::string_view text) {
  static const Regex variable(R"(\$(ctx|trp|axis2):([\w.-]+))");
  static const Regex call(R"((?:\w+:)?get-property\(\s*(?:(['"])([^'"]*)\1\s*,\s*)?(['"])([^'"]*)\3\s*\))");
  Regex::Groups parts;
  if (variable.Matches(text, &parts)) return Shortcut{ScopeOfPrefix(parts[1]), "", std::string(parts[2])};
  if (!call.Matches(text, &parts)) return std::nullopt;
  return Shortcut{std::nullopt, parts[2].empty() ? "default" : std::string(parts[2]), std::string(parts[4])};
}

std::optional<Property> Expression::Evaluate(Message& message) const {
  if (json_) return json_->Evaluate(message);
  if (!xpath_) return constant_;
  if (shortcut_) {
    std::optional<Property> value;
    if (!shortcut_->variable) {
      value = GetProperty(*project_, message, shortcut_->scope, shortcut_->name);
    } else if (const Property* found = message.properties(*shortcut_->variable).Find(shortcut_->name)) {
      value = *found;
    }
    if (!value || value->type != Property::Type::kXml) return value;
  }
  return xpath_->Evaluate(message);
}

std::string Expression::Text(Message& message, std::string_view if_null) const {
  std::optional<Property> value = Evaluate(message);
  return value ? std::move(value->text) : std::string(if_null);
}

bool Expression::Test(Message& message) const { return xpath_ ? xpath_->Test(message) : Text(message) == "true"; }

}  // namespace millrace::wso2
