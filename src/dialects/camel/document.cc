#include "dialects/camel/document.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/names.h"
#include "base/text.h"
#include "base/utf8.h"
#include "config/yaml.h"
#include "data/json.h"
#include "dialects/camel/language/language.h"
#include "expr/regex.h"
#include "xml/element.h"

namespace millrace::camel {
namespace {

ConfigNode Entry(const std::string& name, ConfigNode value) {
  ConfigNode map = ConfigNode::Map(value.place);
  map.Add(name, std::move(value));
  return map;
}

// The entry of that name, which is made if it is missing.
ConfigNode& Slot(ConfigNode& map, const std::string& name, ConfigNode empty) {
  const auto found = std::ranges::find(map.children, name, &ConfigNode::key);
  return found != map.children.end() ? *found : map.Add(name, std::move(empty)).children.back();
}

ConfigNode FromXml(const Element& element, Problems& problems);

ConfigNode LanguageFromXml(const Element& element, Problems& problems) {
  ConfigNode map = element.attributes;
  if (element.name != "tokenize") map.Add("expression", ConfigNode::Scalar(element.text, element.place));
  std::map<std::string, std::string> namespaces = element.namespaces;
  for (const Element& child : element.children) {
    if (child.name != "namespace") problems.Add(child.place, "an expression holds only text", "put XML in CDATA");
    namespaces[child.Attribute("key")] = child.Attribute("value");
  }
  if (element.name != "xpath") return map;
  ConfigNode& declared = Slot(map, "namespace", ConfigNode::Map(element.place));
  for (const auto& [prefix, uri] : namespaces) declared.Add(prefix, uri);
  return map;
}

// XML has no wrapper around steps, so whatever is not a known part of its parent is taken for one.
void AddChild(const Element& parent, const Element& child, ConfigNode& map, Problems& problems) {
  const auto append = [&](const std::string& list, ConfigNode item) {
    Slot(map, list, ConfigNode::List(child.place)).children.push_back(std::move(item));
  };
  const auto add = [&](ConfigNode value) {
    if (map.Find(child.name) != nullptr) problems.Add(child.place, fmt::format("<{}> is given twice", child.name));
    map.Add(child.name, std::move(value));
  };
  if (child.name == "description") return;
  if (child.name == "exception" || (parent.name == "csv" && child.name == "header")) {
    append(child.name, ConfigNode::Scalar(std::string(Trim(child.text)), child.place));
  } else if (parent.name == "marshal" || parent.name == "unmarshal" ||
             IsOneOf(child.name, {"from", "otherwise", "handled", "continued", "onWhen", "redeliveryPolicy",
                                  "correlationExpression", "completionPredicate"})) {
    add(FromXml(child, problems));
  } else if (parent.name != "bean" && IsLanguage(child.name)) {
    add(LanguageFromXml(child, problems));
  } else if (child.name == "when") {
    append("when", FromXml(child, problems));
  } else if (parent.name == "setHeaders" || parent.name == "setVariables") {
    append(parent.name == "setHeaders" ? "headers" : "variables", FromXml(child, problems));
  } else if (parent.name == "bean" && IsOneOf(child.name, {"properties", "property"})) {
    for (const Element& property : child.name == "property" ? std::vector{child} : child.children) {
      Slot(map, "properties", ConfigNode::Map(child.place))
          .Add(property.Attribute("key", property.Attribute("name")), property.Attribute("value"));
    }
  } else {
    append("steps", Entry(child.name, FromXml(child, problems)));
  }
}

ConfigNode FromXml(const Element& element, Problems& problems) {
  ConfigNode map = element.attributes;
  for (const Element& child : element.children) AddChild(element, child, map, problems);
  if (!Trim(element.text).empty()) {
    problems.Add(element.place, fmt::format("<{}> cannot hold text", element.name),
                 "put it in a language, as in <constant>text</constant>");
  }
  return map;
}

void AddTopLevel(const Element& element, ConfigNode& list, Problems& problems) {
  if (IsOneOf(element.name, {"routes", "camel", "camelContext", "beans"})) {
    for (const Element& child : element.children) AddTopLevel(child, list, problems);
  } else if (element.name == "bean") {
    ConfigNode beans = ConfigNode::List(element.place);
    beans.children.push_back(FromXml(element, problems));
    list.children.push_back(Entry("beans", std::move(beans)));
  } else if (element.name != "description") {
    list.children.push_back(Entry(element.name, FromXml(element, problems)));
  }
}

std::string CamelCase(std::string_view kebab) {
  std::string name;
  for (size_t i = 0; i < kebab.size(); ++i) {
    const bool is_joint = kebab[i] == '-' && i + 1 < kebab.size();
    name += is_joint ? static_cast<char>(std::toupper(static_cast<unsigned char>(kebab[++i]))) : kebab[i];
  }
  return name;
}

// There is no file of properties, so a placeholder has the environment or its default.
void FillPlaceholders(ConfigNode& scalar, Problems& problems) {
  static const Regex placeholder(R"(\{\{(env:)?([\w.-]+)(?::(.*?))?\}\})");
  std::string filled;
  std::string_view rest = scalar.text;
  for (Regex::Groups found; placeholder.Search(rest, &found);) {
    const char* variable = found[1].empty() ? nullptr : std::getenv(std::string(found[2]).c_str());
    if (variable == nullptr && found[3].data() == nullptr) {
      problems.Add(scalar.place, fmt::format("the placeholder {} has no value", found[0]),
                   "take it from the environment with {{env:NAME}}, or give a default as in {{name:default}}");
    }
    filled.append(rest.data(), found[0].data()).append(variable != nullptr ? variable : found[3]);
    rest.remove_prefix(found[0].data() + found[0].size() - rest.data());
  }
  scalar.text = filled.append(rest);
}

// Camel reads every scalar as text, and our YAML forgets how a null was spelled.
void RespellNull(ConfigNode& constant) {
  static const Regex entry(R"(^[^:]*:\s*(null|Null|NULL|~))");
  const Place& place = constant.key_place;
  const std::string_view line = Split(place.file->text, '\n').at(place.line - 1);
  Regex::Groups found;
  if (!entry.Search(line.substr(std::min<size_t>(place.column - 1, line.size())), &found)) return;
  constant.type = ConfigNode::Type::kScalar;
  constant.text = found[1];
}

bool IsDisabled(const ConfigNode& node) {
  const ConfigNode* disabled = node.Find("disabled");
  return disabled != nullptr && EqualsIgnoringCase(disabled->text, "true");
}

// Steps and their clauses alike. In a list, a step is the one entry of an item.
void DropDisabled(ConfigNode& node) {
  std::erase_if(node.children, [&](const ConfigNode& child) {
    const bool wraps = node.type == ConfigNode::Type::kList && child.children.size() == 1;
    return IsDisabled(child) || (wraps && IsDisabled(child.children[0]));
  });
  for (ConfigNode& child : node.children) DropDisabled(child);
}

void Normalise(ConfigNode& node, Problems& problems) {
  if (node.key == "constant" && node.type == ConfigNode::Type::kNull) RespellNull(node);
  if (node.text.find("{{") != std::string::npos) FillPlaceholders(node, problems);
  for (ConfigNode& child : node.children) {
    if (node.key != "namespace") child.key = CamelCase(child.key);
    if (child.key != "description") Normalise(child, problems);
  }
}

}  // namespace

ConfigNode ReadDocument(const ConfigFile& file, Problems& problems) {
  ConfigNode document;
  const std::string_view text = WithoutByteOrderMark(file.text);
  if (!Trim(text).starts_with('<') && !AsciiLower(file.name).ends_with(".xml")) {
    document = ParseYamlAsWritten(file, problems);
  } else if (const std::optional<Element> root = ParseElement(file, problems)) {
    document = ConfigNode::List(root->place);
    AddTopLevel(*root, document, problems);
  }
  Normalise(document, problems);
  DropDisabled(document);
  return document;
}

}  // namespace millrace::camel
