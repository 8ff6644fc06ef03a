#include "dialects/gingester/values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/bytes.h"
#include "base/java.h"
#include "base/text.h"
#include "data/json.h"
#include "data/json_scan.h"

namespace millrace::gingester {
namespace {

class PlainBean final : public circuit::Thing {
 public:
  PlainBean(std::string shown, Stash properties) : shown_(std::move(shown)), properties_(std::move(properties)) {}

  std::string Show() const override { return shown_; }
  Item Property(std::string_view name) const override {
    const auto found = std::ranges::find(properties_, name, &Stash::value_type::first);
    return found == properties_.end() ? Item() : found->second;
  }

 private:
  std::string shown_;
  Stash properties_;
};

// Whether a double that is read from these digits prints as the same.
bool IsJavaNumber(std::string_view number) {
  const size_t mark = number.find_first_of(".eE");
  if (mark == std::string_view::npos) return true;
  const std::string_view digits = number.substr(number[0] == '-' ? 1 : 0);
  return number.find_first_of("eE") == std::string_view::npos && digits.size() <= 16 && mark <= 7 &&
         !digits.starts_with("0.000") && (number.back() != '0' || mark + 2 == number.size());
}

}  // namespace

std::string_view TypeName(Type type) {
  constexpr std::array<std::string_view, 21> kNames{"Any",   "Bool", "Int", "Long",  "Float", "Double", "Str",
                                                    "Bytes", "Path", "Dec", "Json",  "List",  "Set",    "Map",
                                                    "In",    "Sink", "Out", "Match", "Time",  "Xml",    "Object"};
  return type == kSame ? "=" : type == kNothing ? "nothing" : kNames[static_cast<size_t>(type)];
}

void Refuse(const std::string& message, std::string hint) { throw Error(Fault::kUsage, message, std::move(hint)); }
void Fail(const std::string& message, std::string hint) { throw Error(Fault::kBadRecord, message, std::move(hint)); }

Item Expect(Item item, Type type, std::string_view what) {
  if (item.type() == type) return item;
  throw Thrown("ClassCastException",
               fmt::format("{} is {}, not {}", what, item.is_null() ? "null" : TypeName(item.type()), TypeName(type)));
}

std::string SpellReal(double value, Type type) { return JavaDouble(value, type == kFloat); }

std::string Display(const Item& item) {
  std::string parts;
  const auto add = [&, first = true](const std::string& part) mutable {
    parts.append(std::exchange(first, false) ? "" : ", ").append(part);
  };
  switch (item.type()) {
    case kNull:
      return "null";
    case kBoolean:
      return item.integer() != 0 ? "true" : "false";
    case kInt:
    case kLong:
      return std::to_string(item.integer());
    case kFloat:
    case kDouble:
      return SpellReal(item.real(), item.type());
    case kText:
    case kPath:
    case kDecimal:
      return item.text();
    case kBytes:
      return fmt::format("({} bytes)", item.text().size());
    case kJson:
      return item.tree().ToJson();
    case kList:
      std::ranges::for_each(item.list(), add, Display);
      return "[" + parts + "]";
    case kSet:
      std::ranges::for_each(item.dictionary().Entries(), add, [](const auto& entry) { return Display(entry.first); });
      return "[" + parts + "]";
    case kMap:
      std::ranges::for_each(item.dictionary().Entries(), add,
                            [](const auto& entry) { return Display(entry.first) + "=" + Display(entry.second); });
      return "{" + parts + "}";
    default:
      return item.is_thing() ? item.thing().Show() : "(a stream)";
  }
}

Item Bean(std::string shown, Stash properties, Type type) {
  return Item::Of(type, std::make_shared<PlainBean>(std::move(shown), std::move(properties)));
}

Item MapOf(const Stash& entries, Dictionary::Order order) {
  Dictionary map(order);
  for (const auto& [key, value] : entries) map[Item::Text(key)] = value;
  return Item::Map(std::move(map));
}

Item Descend(const Item& item, std::string_view name) {
  const auto index = [&] { return static_cast<size_t>(ParseInteger(name).value_or(-1)); };
  if (item.type() == kJson) {
    const JsonTree& json = item.tree();
    Json part = json.is_array() && index() < json.children().size() ? json.children()[index()].value : json.Find(name);
    return part ? Item::Json(std::move(part)) : Item();
  }
  if (item.type() == kMap) {
    const Item* value = item.dictionary().Find(Item::Text(std::string(name)));
    return value != nullptr ? *value : Item();
  }
  if (item.type() == kList) return index() < item.list().size() ? item.list()[index()] : Item();
  if (item.type() == kPath) {
    const size_t slash = item.text().rfind('/');
    if (name == "fileName") return Item::Text(item.text().substr(slash + 1), kPath);
    if (name == "parent" && slash != std::string::npos) {
      return Item::Text(item.text().substr(0, std::max<size_t>(slash, 1)), kPath);
    }
  }
  return item.is_thing() ? item.thing().Property(name) : Item();
}

Json JsonText(std::string text) { return JsonTree::Make(JsonType::kText, std::move(text)); }

std::string AsText(const JsonTree& json) {
  return json.is_container() ? "" : json.type() == JsonType::kBytes ? Base64(json.text()) : json.text();
}

Json ToJson(const Item& item, bool sort_keys) {
  const Type type = item.type();
  if (type == kJson) return item.json();
  if (type == kNull) return JsonTree::Make(JsonType::kNull);
  if (type == kBytes) return JsonTree::Make(JsonType::kBytes, item.text());
  if (type == kTime) return JsonText(item.thing().Property("iso").text());
  if (type != kList && type != kSet && type != kMap) {
    std::string text = Display(item);
    const bool is_number = (type <= kDouble || type == kDecimal) && IsJsonNumber(text);
    return JsonTree::Make(type == kBoolean ? JsonType::kBoolean
                          : is_number      ? JsonType::kNumber
                                           : JsonType::kText,
                          std::move(text));
  }
  Json json = JsonTree::Make(type == kMap ? JsonType::kObject : JsonType::kArray);
  if (type == kList) {
    for (const Item& element : item.list()) json->Append(ToJson(element, sort_keys));
    return json;
  }
  std::vector<Dictionary::Entry> entries = item.dictionary().Entries();
  if (sort_keys && type == kMap) {
    Dictionary sorted(Dictionary::Order::kSorted);
    for (const auto& [key, value] : entries) sorted[key] = value;
    entries = sorted.Entries();
  }
  for (const auto& [key, value] : entries) {
    if (type == kSet) json->Append(ToJson(key, sort_keys));
    if (type == kMap) json->Set(key.type() == kBytes ? Base64(key.text()) : Display(key), ToJson(value, sort_keys));
  }
  return json;
}

Item FromJson(const JsonTree& json) {
  if (json.is_null()) return {};
  if (json.type() == JsonType::kBoolean) return Item::Boolean(json.text() == "true");
  if (json.type() == JsonType::kNumber) {
    const std::optional<int64_t> whole = ParseInteger(json.text());
    if (!whole) return Item::Real(kDouble, std::strtod(json.text().c_str(), nullptr));
    return *whole == static_cast<int32_t>(*whole) ? Item::Int(*whole) : Item::Long(*whole);
  }
  if (!json.is_container()) return Item::Text(json.text(), json.is_text() ? kText : kBytes);
  const Item result = json.is_array() ? Item::List() : Item::Map(Dictionary());
  for (const auto& [name, value] : json.children()) {
    (json.is_array() ? result.list().emplace_back() : result.dictionary()[Item::Text(name)]) = FromJson(*value);
  }
  return result;
}

std::string JavaNumber(std::string_view json_number) {
  double value = 0;
  const bool changes =
      !IsJavaNumber(json_number) && std::from_chars(json_number.begin(), json_number.end(), value).ec == std::errc();
  return changes ? SpellReal(value) : std::string(json_number);
}

Cell WithJavaNumbers(Cell cell, Arena& arena) {
  if (cell.kind != Kind::kNumber && cell.kind != Kind::kJson) return cell;
  const char* const end = cell.data + cell.size;
  const char* copied = cell.data;
  std::string changed;
  for (const char* at = cell.data; at < end;) {
    if (*at == '"') {
      for (at = SkipPlainText(at + 1); *at != '"';) at = SkipPlainText(at + 2);
    } else if (*at == '-' || (*at >= '0' && *at <= '9')) {
      const std::string_view number(at, SkipJsonNumber(at, end));
      if (!IsJavaNumber(number)) changed.append(std::exchange(copied, number.end()), at).append(JavaNumber(number));
      at += number.size() - 1;
    }
    ++at;
  }
  return changed.empty() ? cell : Cell::Copy(cell.kind, changed.append(copied, end), arena);
}

Json TreeOf(Cell cell) {
  thread_local Arena arena;
  arena.Reset();
  return JsonTree::Of(WithJavaNumbers(cell, arena));
}

std::string_view JavaTrim(std::string_view text) {
  while (!text.empty() && static_cast<uint8_t>(text.front()) <= ' ') text.remove_prefix(1);
  while (!text.empty() && static_cast<uint8_t>(text.back()) <= ' ') text.remove_suffix(1);
  return text;
}

}  // namespace millrace::gingester
