#pragma once

#include <optional>
#include <string>

#include "dialects/wso2/expression/json_query.h"
#include "dialects/wso2/expression/xpath.h"
#include "xml/element.h"

namespace millrace::wso2 {

// A constant, a json-eval(...) or an XPath. For one thread at a time.
class Expression {
 public:
  Expression() = default;  // Null.
  explicit Expression(Property constant) : constant_(std::move(constant)) {}

  // `at` declares the prefixes. After a mistake, which goes to `problems`, it is null.
  Expression(const ConfigNode& source, const Element& at, Project& project, Problems& problems);

  std::optional<Property> Evaluate(Message& message) const;
  std::string Text(Message& message, std::string_view if_null = {}) const;
  bool Test(Message& message) const;

  // At most one of these is set.
  const std::optional<Property>& constant() const { return constant_; }
  const std::optional<JsonQuery>& json() const { return json_; }
  const std::optional<XPath>& xpath() const { return xpath_; }

 private:
  // Most XPaths only name a property, and are answered without libxml2.
  struct Shortcut {
    std::optional<Scope> variable;  // Of $ctx:name; get-property has none.
    std::string scope;
    std::string name;
  };

  static std::optional<Shortcut> FindShortcut(std::string_view text);

  std::optional<Property> constant_;
  std::optional<JsonQuery> json_;
  std::optional<XPath> xpath_;
  std::optional<Shortcut> shortcut_;
  Project* project_ = nullptr;
};

}  // namespace millrace::wso2
