#include "dialects/wso2/message/json_xml.h"

#include <fmt/core.h>

#include <cctype>
#include <map>

#include "base/text.h"
#include "data/json.h"

namespace millrace::wso2 {
namespace {

// What stands in a name for a leading digit, and before the code of any byte that XML does not allow there.
constexpr std::string_view kDigitMark = "_JsonReader_PD_";
constexpr std::string_view kByteMark = "_JsonReader_";

std::string ElementName(const std::string& member) {
  if (IsXmlName(member)) return member;
  std::string name(member.empty() || std::isdigit(static_cast<unsigned char>(member[0])) != 0 ? kDigitMark : "");
  for (const unsigned char byte : member) {
    name += std::isalnum(byte) != 0 || byte == '_' ? std::string(1, static_cast<char>(byte))
                                                   : fmt::format("{}{}_", kByteMark, byte);
  }
  return name;
}

std::string MemberName(std::string_view element) {
  if (element.starts_with(kDigitMark)) element.remove_prefix(kDigitMark.size());
  std::string name;
  for (size_t mark = element.find(kByteMark); mark != std::string_view::npos; mark = element.find(kByteMark)) {
    const size_t code = mark + kByteMark.size();
    const size_t end = element.find('_', code);
    const std::optional<int64_t> byte = ParseInteger(element.substr(code, end - code));
    if (!byte || end == std::string_view::npos) break;
    name.append(element.substr(0, mark)) += static_cast<char>(*byte);
    element.remove_prefix(end + 1);
  }
  return name.append(element);
}

void AppendContent(const Value& json, std::string& xml);

void AppendElement(std::string_view name, const Value& json, std::string& xml) {
  xml += fmt::format("<{}>", name);
  AppendContent(json, xml);
  xml += fmt::format("</{}>", name);
}

void AppendContent(const Value& json, std::string& xml) {
  if (json.type() == Value::Type::kBoolean) xml += json.ToJson();
  if (json.type() == Value::Type::kText || json.type() == Value::Type::kNumber) xml += EscapeXml(json.text());
  for (const Value& item : json.items()) AppendElement("jsonElement", item, xml);
  for (const auto& [member, value] : json.members()) {
    const std::string name = ElementName(member);
    if (value.type() != Value::Type::kArray) AppendElement(name, value, xml);
    for (const Value& item : value.items()) AppendElement(name, item, xml);
  }
}

Value Primitive(const std::string& text) {
  if (text.empty() || text == "null") return {};
  if (text == "true" || text == "false") return text == "true";
  return IsJsonNumber(text) ? Value::Number(text) : Value(text);
}

Value ContentAsJson(const XmlNode* element);

void AddMembers(const std::vector<XmlNode*>& elements, std::vector<Value::Member>& members) {
  std::vector<std::string_view> names;
  std::map<std::string_view, std::vector<Value>> values;
  for (const XmlNode* element : elements) {
    std::vector<Value>& same_name = values[LocalName(element)];
    if (same_name.empty()) names.push_back(LocalName(element));
    same_name.push_back(ContentAsJson(element));
  }
  for (const std::string_view name : names) {
    std::vector<Value>& found = values[name];
    members.push_back({MemberName(name), found.size() == 1 ? std::move(found[0]) : Value::Array(std::move(found))});
  }
}

Value ContentAsJson(const XmlNode* element) {
  const std::vector<XmlNode*> children = ChildElements(element);
  if (LocalName(element) == "jsonArray" || (!children.empty() && LocalName(children[0]) == "jsonElement")) {
    Value items = Value::Array();
    for (const XmlNode* child : children) items.Append(ContentAsJson(child));
    return items;
  }
  std::vector<Value::Member> members;
  for (const XmlNode* attribute : AttributesOf(element)) {
    members.push_back({fmt::format("@{}", LocalName(attribute)), Primitive(TextOf(attribute))});
  }
  AddMembers(children, members);
  const std::string text = TextOf(element);
  if (members.empty() && LocalName(element) != "jsonObject") return Primitive(text);
  if (!Trim(text).empty()) members.push_back({"$", Primitive(text)});
  return Value::Object(std::move(members));
}

}  // namespace

std::string JsonAsXml(const Value& json) {
  std::string xml;
  const Value::Type type = json.type();
  AppendElement(type == Value::Type::kObject  ? "jsonObject"
                : type == Value::Type::kArray ? "jsonArray"
                                              : "jsonValue",
                json, xml);
  return xml;
}

std::string JsonAsXmlContent(const Value& json) {
  std::string xml;
  AppendContent(json, xml);
  return xml;
}

Value XmlAsJson(const std::vector<XmlNode*>& elements) {
  if (elements.size() == 1 && StandsForJson(elements[0])) return ContentAsJson(elements[0]);
  std::vector<Value::Member> members;
  AddMembers(elements, members);
  return Value::Object(std::move(members));
}

bool StandsForJson(const XmlNode* element) {
  const std::string_view name = LocalName(element);
  return name == "jsonObject" || name == "jsonArray" || name == "jsonValue";
}

}  // namespace millrace::wso2
