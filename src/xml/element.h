#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/node.h"

namespace millrace {

// An element of a config file that remembers where it was written.
struct Element {
  std::string name;  // Without a prefix.
  Place place;
  int text_line = 0;                              // Where its start tag ends.
  ConfigNode attributes;                          // A map.
  std::map<std::string, std::string> namespaces;  // The prefixes in scope.
  std::vector<Element> children;
  std::string text;  // Its own, not that of its children.
  std::string xml;   // All of it.

  const ConfigNode* Find(std::string_view attribute) const { return attributes.Find(attribute); }
  std::string Attribute(std::string_view attribute, std::string_view fallback = {}) const;
  bool IsTrue(std::string_view attribute) const;

  const Element* Child(std::string_view child) const;   // The first of that name.
  std::string ChildText(std::string_view child) const;  // Trimmed; empty if there is none.

  // The XML of its first child, or else its text.
  const std::string& Content() const { return children.empty() ? text : children[0].xml; }
};

// The root element. Nothing after a syntax error.
std::optional<Element> ParseElement(ConfigFile file, Problems& problems);

}  // namespace millrace
