// XML and YAML, as maps and lists.

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>

#include <map>

#include "base/error.h"
#include "config/yaml.h"
#include "data/json.h"
#include "dialects/camel/format/data_format.h"
#include "dialects/camel/language/queries.h"
#include "dialects/camel/message/exception.h"
#include "expr/regex.h"

namespace millrace::camel {
namespace {

// Attributes and children alike are members, and a name that repeats is a list.
Object FromElement(const XmlNode* element) {
  std::vector<std::string> names;
  std::map<std::string_view, std::vector<Object>> members;
  const auto add = [&](std::string_view name, Object value) {
    if (!members.contains(name)) names.emplace_back(name);
    members[name].push_back(std::move(value));
  };
  for (const XmlNode* attribute : AttributesOf(element)) add(LocalName(attribute), Object::String(TextOf(attribute)));
  for (const XmlNode* child : ChildElements(element)) add(LocalName(child), FromElement(child));
  const std::string text = TextOf(element);
  if (names.empty()) return Object::String(text);
  if (!Trim(text).empty()) add("", Object::String(text));
  std::vector<Object> items;
  for (const std::string& name : names) {
    std::vector<Object>& same = members[name];
    items.push_back(same.size() == 1 ? same[0] : Object::List(std::move(same)));
  }
  return Object::Map(std::move(names), std::move(items));
}

void AppendElement(const std::string& name, const Object& value, std::string& xml) {
  if (name.empty()) {
    xml += EscapeXml(value.ToText());
    return;
  }
  if (!IsXmlName(name)) Raise("JsonMappingException", Quoted(name) + " cannot be the name of an element");
  std::string content = value.is_list() || value.is_map() ? "" : EscapeXml(value.ToText());
  for (size_t i = 0; i < value.items().size() && (value.is_list() || value.is_map()); ++i) {
    const Object& member = value.items()[i];
    const bool repeats = value.is_map() && member.is_list();
    for (const Object& item : repeats ? member.items() : std::vector{member}) {
      AppendElement(value.is_map() ? value.keys()[i] : "item", item, content);
    }
  }
  xml += content.empty() ? fmt::format("<{}/>", name) : fmt::format("<{0}>{1}</{0}>", name, content);
}

Conversions CompileXml(const Settings& settings) {
  return {[is_pretty = settings.Boolean("prettyPrint")](Exchange& exchange) {
            const std::string_view root = exchange.body.ClassName();
            std::string xml;
            AppendElement(std::string(root.substr(root.find_last_of(".$[") + 1)), exchange.body, xml);
            CheckXmlText(xml);
            exchange.body = {Object::Type::kBytes, is_pretty ? IndentedXml(xml).value_or(xml) + "\n" : xml};
          },
          [](Exchange& exchange) { exchange.body = FromElement(RootOf(AsXml(exchange.body))); }};
}

// As SnakeYAML does, it writes a map or a list of scalars on one line.
void EmitYaml(const Object& value, YAML::Emitter& out) {
  const auto is_container = [](const Object& item) { return item.is_list() || item.is_map(); };
  if (!is_container(value)) {
    static const Regex not_text(
        R"((?i)[-+.]?[\d_.:e+-]+|[-+]?(0[box]\w+|\.inf)|\.nan|\d{4}-\d\d?-\d\d?[t ]\d.*|true|false|yes|no|on|off|null|~|)");
    const std::string text = value.ToText();
    if (value.is_null()) return void(out << YAML::LowerNull << YAML::Null);
    if (value.type() >= Object::Type::kString && not_text.Matches(text)) out << YAML::SingleQuoted;
    return void(out << text);
  }
  out << (std::ranges::any_of(value.items(), is_container) ? YAML::Block : YAML::Flow);
  out << (value.is_map() ? YAML::BeginMap : YAML::BeginSeq);
  for (size_t i = 0; i < value.items().size(); ++i) {
    if (value.is_map()) EmitYaml(Object::String(value.keys()[i]), out);
    EmitYaml(value.items()[i], out);
  }
  out << (value.is_map() ? YAML::EndMap : YAML::EndSeq);
}

void WriteYaml(Exchange& exchange) {
  YAML::Emitter out;
  EmitYaml(exchange.body, out);
  exchange.body = {Object::Type::kBytes, std::string(out.c_str(), out.size()) + "\n"};
}

void ReadYaml(Exchange& exchange) {
  Problems problems;
  const ConfigNode root = ParseYamlAsWritten({"body", exchange.body.ToText()}, problems);
  if (!problems.empty()) Raise("YAMLException", problems.Report());
  Arena arena;
  exchange.body = Object::FromJson(root.ToValue().ToCell(arena), arena);
}

}  // namespace

DataFormat JacksonXmlFormat() {
  return {{"jacksonXml",
           "Maps of strings, in which a repeated element is a list.",
           {{"prettyPrint", OptionType::kBoolean}}},
          &CompileXml};
}

DataFormat YamlFormat() {
  return {{"yaml",
           "Maps, lists and scalars, up to 200,000 values.",
           {{.name = "library", .type = OptionType::kChoice, .fallback = "SnakeYAML", .choices = {"SnakeYAML"}}}},
          [](const Settings& /*settings*/) { return Conversions{WriteYaml, ReadYaml}; }};
}

}  // namespace millrace::camel
