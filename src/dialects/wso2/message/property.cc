#include "dialects/wso2/message/property.h"

#include <algorithm>

#include "base/text.h"
#include "data/json.h"

namespace millrace::wso2 {

Property PropertyOf(Cell cell) {
  const Property::Type type = cell.kind == Kind::kNumber                             ? Property::Type::kNumber
                              : cell.kind == Kind::kBoolean                          ? Property::Type::kBoolean
                              : cell.kind == Kind::kJson || cell.kind == Kind::kNull ? Property::Type::kJson
                                                                                     : Property::Type::kText;
  return {std::string(cell.text()), type};
}

std::string JsonText(Cell value) {
  Buffer json;
  AppendJson(value, json);
  return std::string(json.view());
}

std::optional<Cell> TryParseJson(std::string_view text, Arena& arena) {
  try {
    return ParseJson(text, arena);
  } catch (const JsonError&) {
    return std::nullopt;
  }
}

bool IsJsonContainer(std::string_view text, Arena& arena) {
  return Trim(text).find_first_of("{[") == 0 && TryParseJson(text, arena);
}

std::optional<Scope> ScopeNamed(std::string_view name) {
  if (name == "default" || name == "synapse") return Scope::kDefault;
  if (name == "transport") return Scope::kTransport;
  if (name == "axis2" || name == "axis2-client") return Scope::kAxis2;
  if (name == "operation") return Scope::kOperation;
  return std::nullopt;
}

const Property* Properties::Find(std::string_view name) const {
  for (const auto& [key, value] : entries_) {
    if (key.size() == name.size() && (ignore_case_ ? EqualsIgnoringCase(key, name) : key == name)) return &value;
  }
  return nullptr;
}

std::string_view Properties::Text(std::string_view name) const {
  const Property* property = Find(name);
  return property == nullptr ? std::string_view() : property->text;
}

bool Properties::IsTrue(std::string_view name) const { return EqualsIgnoringCase(Text(name), "true"); }

Property& Properties::Slot(std::string_view name) {
  if (const Property* found = Find(name)) return *const_cast<Property*>(found);
  return entries_.emplace_back(name, Property()).second;
}

void Properties::Set(std::string_view name, Property value) { Slot(name) = std::move(value); }

void Properties::SetText(std::string_view name, std::string_view text) {
  Property& slot = Slot(name);
  slot.text = text;
  slot.type = Property::Type::kText;
}

void Properties::Remove(std::string_view name) {
  const Property* found = Find(name);
  const auto entry = std::ranges::find_if(entries_, [&](const Entry& each) { return &each.second == found; });
  if (entry != entries_.end()) entries_.erase(entry);
}

}  // namespace millrace::wso2
