#include "data/value.h"

#include <algorithm>
#include <charconv>

#include "base/bytes.h"
#include "data/json.h"

namespace millrace {
namespace {

template <typename Integer>
Integer IntegerOf(const Value& value) {
  if (value.type() != Value::Type::kNumber) return 0;
  const char* end = value.text().data() + value.text().size();
  Integer integer = 0;
  return std::from_chars(value.text().data(), end, integer).ptr == end ? integer : 0;
}

// The last member of that name, or null.
template <typename Members>
auto* FindMember(Members& members, std::string_view name) {
  const auto found =
      std::find_if(members.rbegin(), members.rend(), [&](const Value::Member& member) { return member.name == name; });
  return found != members.rend() ? &found->value : nullptr;
}

void AppendValue(const Value& value, Buffer& out) {
  switch (value.type()) {
    case Value::Type::kNull:
      return out.Append("null");
    case Value::Type::kBoolean:
    case Value::Type::kNumber:
      return out.Append(value.text());
    case Value::Type::kText:
      return AppendJsonString(value.text(), out);
    case Value::Type::kArray:
      out.Append('[');
      for (const Value& item : value.items()) {
        if (&item != value.items().data()) out.Append(',');
        AppendValue(item, out);
      }
      return out.Append(']');
    case Value::Type::kObject:
      out.Append('{');
      for (const Value::Member& member : value.members()) {
        if (&member != value.members().data()) out.Append(',');
        AppendJsonString(member.name, out);
        out.Append(':');
        AppendValue(member.value, out);
      }
      return out.Append('}');
  }
}

Value ValueOf(Cell cell, Arena& arena) {
  if (cell.is_object()) {
    std::vector<Value::Member> members;
    for (JsonCursor member(cell, arena); member.Next();) {
      members.push_back({std::string(member.name()), ValueOf(member.value(), arena)});
    }
    return Value::Object(std::move(members));
  }
  if (cell.is_array()) {
    std::vector<Value> items;
    for (JsonCursor item(cell, arena); item.Next();) items.push_back(ValueOf(item.value(), arena));
    return Value::Array(std::move(items));
  }
  if (cell.is_null()) return {};
  if (cell.kind == Kind::kBoolean) return cell.is_true();
  if (cell.kind == Kind::kNumber) return Value::Number(std::string(cell.text()));
  if (cell.kind == Kind::kBytes) return Base64(cell.text());
  return cell.text();
}

}  // namespace

Value::Value() = default;
Value::Value(bool boolean) : type_(Type::kBoolean), text_(boolean ? "true" : "false") {}
Value::Value(std::string text) : type_(Type::kText), text_(std::move(text)) {}
Value::Value(std::string_view text) : Value(std::string(text)) {}
Value::Value(const char* text) : Value(std::string(text)) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value::~Value() = default;

// Both go through a copy, because `other` may be a part of this value.
Value& Value::operator=(const Value& other) { return *this = Value(other); }

Value& Value::operator=(Value&& other) noexcept {
  Value taken(std::move(other));
  type_ = taken.type_;
  text_.swap(taken.text_);
  items_.swap(taken.items_);
  members_.swap(taken.members_);
  return *this;
}

Value Value::Number(std::string json_number) {
  Value value(std::move(json_number));
  value.type_ = Type::kNumber;
  return value;
}

Value Value::Array(std::vector<Value> items) {
  Value value;
  value.type_ = Type::kArray;
  value.items_ = std::move(items);
  return value;
}

Value Value::Object() { return Object({}); }

Value Value::Object(std::vector<Member> members) {
  Value value;
  value.type_ = Type::kObject;
  value.members_ = std::move(members);
  return value;
}

Value Value::Parse(std::string_view json) {
  Arena arena;
  return ValueOf(ParseJson(json, arena), arena);
}

Value Value::ParseOrNull(std::string_view json) {
  try {
    return Parse(json);
  } catch (const Error&) {
    return {};
  }
}

std::string Value::ToJson() const {
  Buffer json;
  AppendValue(*this, json);
  return std::string(json.view());
}

Value Value::FromCell(Cell cell) {
  Arena arena;
  return ValueOf(cell, arena);
}

Cell Value::ToCell(Arena& arena) const {
  if (type_ == Type::kNull) return Cell::Null();
  if (type_ == Type::kBoolean) return Cell::Boolean(boolean());
  if (type_ == Type::kNumber) return Cell::Copy(Kind::kNumber, text_, arena);
  if (type_ == Type::kText) return Cell::Copy(Kind::kText, text_, arena);
  Buffer json;
  AppendValue(*this, json);
  return Cell::Copy(Kind::kJson, json.view(), arena);
}

bool Value::boolean() const { return type_ == Type::kBoolean && text_ == "true"; }
int64_t Value::int64() const { return IntegerOf<int64_t>(*this); }
uint64_t Value::uint64() const { return IntegerOf<uint64_t>(*this); }

const Value& Value::operator[](std::string_view name) const {
  static const Value kNull;
  const Value* found = FindMember(members_, name);
  return found != nullptr ? *found : kNull;
}

void Value::Append(Value item) {
  MILLRACE_CHECK(type_ == Type::kArray || type_ == Type::kNull);
  type_ = Type::kArray;
  items_.push_back(std::move(item));
}

void Value::Set(std::string_view name, Value value) {
  MILLRACE_CHECK(type_ == Type::kObject || type_ == Type::kNull);
  type_ = Type::kObject;
  if (Value* found = FindMember(members_, name)) {
    *found = std::move(value);
  } else {
    members_.push_back({std::string(name), std::move(value)});
  }
}

bool Value::operator==(const Value& other) const = default;

}  // namespace millrace
