#include "dialects/camel/message/object.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/bytes.h"
#include "base/decimal.h"
#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "dialects/camel/message/exception.h"
#include "expr/date_pattern.h"
#include "format/charset.h"
#include "format/repair.h"

namespace millrace::camel {
namespace {

using Type = Object::Type;
using Layout = Object::Layout;

struct KnownClass {
  std::string_view name;
  std::optional<Type> type;
};

// The first of each type is what its values are called.
constexpr KnownClass kClasses[] = {
    {"java.lang.String", Type::kString},
    {"java.lang.CharSequence", Type::kString},
    {"java.io.InputStream", Type::kStream},
    {"java.io.ByteArrayInputStream", Type::kStream},
    {"byte[]", Type::kBytes},
    {"[B", Type::kBytes},
    {"java.nio.ByteBuffer", Type::kContent},
    {"java.lang.Boolean", Type::kBoolean},
    {"boolean", Type::kBoolean},
    {"java.lang.Integer", Type::kInteger},
    {"int", Type::kInteger},
    {"java.lang.Long", Type::kLong},
    {"long", Type::kLong},
    {"java.lang.Double", Type::kDouble},
    {"java.lang.Float", Type::kDouble},
    {"double", Type::kDouble},
    {"java.math.BigDecimal", Type::kDouble},
    {"java.util.Date", Type::kDate},
    {"java.util.ArrayList", Type::kList},
    {"java.util.List", Type::kList},
    {"java.util.Collection", Type::kList},
    {"java.util.LinkedHashMap", Type::kMap},
    {"java.util.HashMap", Type::kMap},
    {"java.util.Map", Type::kMap},
    {"java.util.Map$Entry", Type::kEntry},
    {"org.w3c.dom.Node", Type::kNode},
    {"org.w3c.dom.Document", Type::kNode},
    {"org.w3c.dom.NodeList", Type::kNodeList},
    {"java.lang.Object", std::nullopt},
    {"java.lang.Number", std::nullopt},
};

void AppendJsonOf(const Object& value, Layout layout, size_t depth, Buffer& out);

// Jackson breaks lines in objects only.
void AppendContainer(const Object& value, Layout layout, size_t depth, Buffer& out) {
  const bool is_object = !value.is_list();
  const bool breaks = layout == Layout::kIndented || (layout == Layout::kJackson && is_object);
  const auto space = [&](size_t level) {
    if (layout == Layout::kCompact || (layout == Layout::kIndented && value.items().empty())) return;
    out.Append(breaks && !value.items().empty() ? "\n" + std::string(2 * level, ' ') : " ");
  };
  out.Append(is_object ? '{' : '[');
  for (size_t i = 0; i < value.items().size(); ++i) {
    if (i > 0) out.Append(',');
    space(depth + 1);
    if (is_object) {
      AppendJsonString(value.keys()[i], out);
      out.Append(layout == Layout::kCompact ? ":" : layout == Layout::kJackson ? " : " : ": ");
    }
    AppendJsonOf(value.items()[i], layout, breaks ? depth + 1 : depth, out);
  }
  space(depth);
  out.Append(is_object ? '}' : ']');
}

void AppendJsonOf(const Object& value, Layout layout, size_t depth, Buffer& out) {
  if (value.is_null()) return out.Append("null");
  if (value.type() <= Type::kDate) return out.Append(value.text());
  if (value.is_list() || value.is_map() || value.type() == Type::kEntry) {
    return AppendContainer(value, layout, depth, out);
  }
  AppendJsonString(value.type() == Type::kBytes ? Base64(value.text()) : value.ToText(), out);
}

std::string JoinItems(const Object& value) {
  std::string text;
  for (size_t i = 0; i < value.items().size(); ++i) {
    if (i > 0 && value.type() != Type::kNodeList) text += ", ";
    if (!value.is_list()) text += value.keys()[i] + "=";
    text += value.items()[i].is_null() ? "null" : value.items()[i].ToText();
  }
  return text;
}

std::optional<Object> AsNumber(const Object& value, std::optional<Type> wanted) {
  const std::string text = value.type() == Type::kDate ? value.text() : value.ToText();
  const std::optional<Decimal> number = Decimal::Parse(Trim(text));
  if (!number) return std::nullopt;
  std::string digits = number->ToString();
  if (!wanted) return Object::Number(std::move(digits));
  if (wanted == Type::kDouble) return Object(*wanted, digits.find('.') == std::string::npos ? digits + ".0" : digits);
  // Java drops the fraction of a number, but not of a text.
  const Object whole =
      Object::Number(value.is_number() ? number->Round(0, Decimal::Rounding::kTowardZero).ToString() : digits);
  return whole.type() <= *wanted ? std::optional(Object(*wanted, whole.text())) : std::nullopt;
}

void MergeRepeatedKeys(std::vector<std::string>& keys, std::vector<Object>& items) {
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < keys.size(); ++i) {
    const size_t place = places.try_emplace(keys[i], places.size()).first->second;
    keys[place] = keys[i];
    items[place] = items[i];
  }
  keys.resize(places.size());
  items.resize(places.size());
}

}  // namespace

struct Object::Data {
  std::string text;
  std::vector<Object> items;
  std::vector<std::string> keys;
};

Object::Object(Type type, std::string text, std::vector<Object> items, std::vector<std::string> keys)
    : type_(type), data_(std::make_shared<const Data>(Data{std::move(text), std::move(items), std::move(keys)})) {}

Object Object::Number(std::string json_number) {
  const std::optional<int64_t> integer = ParseInteger(json_number);
  const Type type = !integer                                     ? Type::kDouble
                    : *integer == static_cast<int32_t>(*integer) ? Type::kInteger
                                                                 : Type::kLong;
  return {type, std::move(json_number)};
}

Object Object::Map(std::vector<std::string> keys, std::vector<Object> items) {
  std::vector<std::string_view> sorted(keys.begin(), keys.end());
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end()) MergeRepeatedKeys(keys, items);
  return {Type::kMap, "", std::move(items), std::move(keys)};
}

Object Object::FromJson(Cell json, Arena& arena, bool as_tree) {
  if (json.is_null()) return {};
  if (json.kind == Kind::kBoolean) return Boolean(json.is_true());
  if (json.kind == Kind::kNumber) return Number(std::string(json.text()));
  if (json.kind != Kind::kJson) return String(json.text());
  std::vector<Object> items;
  std::vector<std::string> keys;
  for (JsonCursor cursor(json, arena); cursor.Next();) {
    if (json.is_object()) keys.emplace_back(cursor.name());
    items.push_back(FromJson(cursor.value(), arena, as_tree));
  }
  Object container = json.is_object() ? Map(std::move(keys), std::move(items)) : List(std::move(items));
  container.is_tree_ = as_tree;
  return container;
}

const std::string& Object::text() const {
  static const std::string none;
  return data_ ? data_->text : none;
}

const std::vector<Object>& Object::items() const {
  static const std::vector<Object> none;
  return data_ ? data_->items : none;
}

const std::vector<std::string>& Object::keys() const {
  static const std::vector<std::string> none;
  return data_ ? data_->keys : none;
}

Object Object::Get(std::string_view key) const {
  const auto found = std::ranges::find(keys(), key);
  return found == keys().end() ? Object() : items()[found - keys().begin()];
}

std::string Object::ToText() const {
  if (is_tree_) return ToJson();
  if (type_ == Type::kList) return "[" + JoinItems(*this) + "]";
  if (type_ == Type::kMap) return "{" + JoinItems(*this) + "}";
  if (type_ == Type::kEntry || type_ == Type::kNodeList) return JoinItems(*this);
  if (type_ == Type::kException) return fmt::format("{}{}{}", ClassName(), text().empty() ? "" : ": ", text());
  if (type_ == Type::kDate) {
    static const DatePattern pattern("EEE MMM dd HH:mm:ss zzz yyyy", DatePattern::kLocalZone);
    return pattern.Format(Timestamp(std::chrono::milliseconds(ParseInteger(text()).value_or(0))));
  }
  return is_binary() ? RepairUtf8(text()) : text();
}

std::string Object::ToJson(Layout layout) const {
  Buffer json;
  AppendJsonOf(*this, layout, 0, json);
  return std::string(json.view());
}

bool Object::IsTrue() const {
  return is_list() ? !items().empty() : !is_null() && !EqualsIgnoringCase(text(), "false");
}

std::string_view Object::ClassName() const {
  if (is_null()) return "null";
  if (type_ == Type::kException) return keys()[0];
  if (is_tree_) return "com.fasterxml.jackson.databind.JsonNode";
  return type_ == Type::kBytes ? "[B" : std::ranges::find(kClasses, type_, &KnownClass::type)->name;
}

void Object::PackInto(Packer& out) const {
  out.Number(static_cast<uint64_t>(type_)).Number(is_tree_ ? 1 : 0).Bytes(text()).Number(items().size());
  for (const Object& item : items()) item.PackInto(out);
  out.Number(keys().size());
  for (const std::string& key : keys()) out.Bytes(key);
}

Object Object::Unpack(Unpacker& in) {
  const auto type = static_cast<Type>(in.Number());
  const bool is_tree = in.Number() != 0;
  Data data{.text = std::string(in.Bytes())};
  for (uint64_t left = in.Number(); left > 0; --left) data.items.push_back(Unpack(in));
  for (uint64_t left = in.Number(); left > 0; --left) data.keys.emplace_back(in.Bytes());
  Object value(type, std::move(data.text), std::move(data.items), std::move(data.keys));
  value.is_tree_ = is_tree;
  return value;
}

JavaClass::JavaClass(std::string_view name) {
  const auto* found =
      std::ranges::find_if(kClasses, [&](const KnownClass& known) { return IsCalled(known.name, name); });
  if (found == std::end(kClasses)) {
    throw Error(Fault::kUsage, fmt::format("the class {} needs a JVM", Quoted(name)),
                "String, java.io.InputStream, byte[], Integer, Long, Double or Boolean");
  }
  name_ = found->name;
  type_ = found->type;
}

bool JavaClass::Holds(const Object& value) const {
  return type_ ? value.type() == type_ : name_ == "java.lang.Number" ? value.is_number() : !value.is_null();
}

Object JavaClass::Convert(const Object& value) const {
  if (value.is_null() || Holds(value)) return value;
  if (type_ == Type::kString || type_ == Type::kNode) return {*type_, value.ToText()};
  if (type_ >= Type::kBytes && type_ <= Type::kContent) return {*type_, value.ToBytes()};
  if (type_ == Type::kList && value.is_list()) return Object::List(value.items());

  Object cause;
  if (type_ == Type::kBoolean) {
    const std::string word = AsciiLower(value.ToText());
    if (word == "true" || word == "false") return {Type::kBoolean, word};
  } else if (type_ <= Type::kDate) {
    const std::optional<Object> number = AsNumber(value, type_ == Type::kDate ? Type::kLong : type_);
    if (number) return type_ == Type::kDate ? Object(Type::kDate, number->text()) : *number;
    cause = NewException("NumberFormatException", "For input string: " + Quoted(value.ToText()));
  }
  Raise("TypeConversionException", fmt::format("cannot convert a {} to a {}", value.ClassName(), name_), cause);
}

Cell AsJson(const Object& body, Arena& arena) {
  try {
    if (body.is_binary() || body.type() == Type::kString) return ParseJson(WithoutByteOrderMark(body.text()), arena);
    return ParseJson(body.ToJson(), arena);
  } catch (const JsonError& error) {
    Raise("JsonParseException", error.what());
  }
}

}  // namespace millrace::camel
