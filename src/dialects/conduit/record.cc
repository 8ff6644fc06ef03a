#include "dialects/conduit/record.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/bytes.h"
#include "base/names.h"
#include "base/text.h"
#include "base/utf8.h"
#include "config/spec.h"
#include "data/json.h"
#include "state/ledger.h"

namespace millrace::conduit {
namespace {

using Path = std::span<const std::string>;

const Value* MemberOf(const Value& object, std::string_view name) {
  const auto& members = object.members();
  const auto found = std::find_if(members.rbegin(), members.rend(), [&](auto& member) { return member.name == name; });
  return found == members.rend() ? nullptr : &found->value;
}

// `object` with the value at `path` replaced, or without it.
Value Edited(Value object, Path path, std::optional<Value> value) {
  if (path.size() > 1) value = Edited(object[path[0]], path.subspan(1), std::move(value));
  if (value) {
    object.Set(path[0], std::move(*value));
    return object;
  }
  std::vector<Value::Member> members = object.members();
  std::erase_if(members, [&](const Value::Member& member) { return member.name == path[0]; });
  return Value::Object(std::move(members));
}

void RequireOneOf(const std::string& name, const std::vector<std::string_view>& known, std::string_view owner) {
  if (std::ranges::count(known, name) > 0) return;
  throw Error(Fault::kUsage, fmt::format("{} has no field {}", owner, Quoted(name)), SuggestName(name, known));
}

Value CheckedOperation(const Value& operation) {
  if (IsOneOf(operation.text(), {"create", "update", "delete", "snapshot"})) return operation;
  throw Error(Fault::kBadRecord, Quoted(operation.text()) + " is not create, update, delete or snapshot");
}

Value Payload(Value before, Value after) {
  Value payload;
  payload.Set("Before", std::move(before));
  payload.Set("After", std::move(after));
  return payload;
}

Value Wrapped(const Value& data) { return IsText(data) ? Value(Base64(data.text())) : data; }

Value Unwrapped(const Value& data, std::string_view name) {
  if (data.is_null() || IsObject(data)) return data;
  std::optional<std::string> bytes = IsText(data) ? FromBase64(data.text()) : std::nullopt;
  if (!bytes) throw Error(Fault::kBadRecord, fmt::format("its {} is neither base64 nor an object", name));
  return std::move(*bytes);
}

void AppendString(std::string_view bytes, std::string& out) {
  if (!IsUtf8(bytes)) return AppendString(AsUtf8(bytes), out);
  out += '"';
  for (const char byte : bytes) {
    if (byte == '<' || byte == '>' || byte == '&') {
      out += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else if (byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < ' ') {
      std::array<char, kLongestEscape> escape{};
      out.append(escape.data(), WriteJsonEscape(byte, escape.data()));
    } else {
      out += byte;
    }
  }
  out += '"';
}

void AppendValue(const Value& value, std::string& out) {
  if (IsText(value)) return AppendString(value.text(), out);
  if (IsObject(value)) {
    std::vector<const Value::Member*> members;
    members.reserve(value.members().size());
    for (const Value::Member& member : value.members()) members.push_back(&member);
    std::ranges::sort(members, [](auto* a, auto* b) { return std::tie(a->name, a) < std::tie(b->name, b); });
    out += '{';
    for (const Value::Member* member : members) {
      if (member != members.front()) out += ',';
      AppendString(member->name, out);
      out += ':';
      AppendValue(member->value, out);
    }
    out += '}';
  } else if (value.type() == Value::Type::kArray) {
    out += '[';
    for (const Value& item : value.items()) {
      if (&item != value.items().data()) out += ',';
      AppendValue(item, out);
    }
    out += ']';
  } else {
    out += value.is_null() ? "null" : value.text();
  }
}

void AppendData(std::string_view lead, const Value& data, std::string& out) {
  out += lead;
  if (!IsText(data)) return AppendValue(data, out);
  constexpr size_t kRoomForTheEnd = 8;  // Or a chunk would be copied again for the sake of two brackets.
  const std::string text = Base64(data.text());
  out.reserve(out.size() + text.size() + kRoomForTheEnd);
  out.append("\"").append(text).append("\"");
}

}  // namespace

Reference::Reference(std::string_view text) : text_(Trim(text)) {
  std::string_view rest = text_;
  while (!rest.empty()) {
    const bool is_quoted = rest.starts_with("[\"") && !path_.empty();
    const size_t end = is_quoted ? rest.find("\"]", 2) : std::min(rest.find_first_of(".[ ", 1), rest.size());
    if (is_quoted ? end == std::string_view::npos : rest[0] != '.' || end == 1) break;
    path_.emplace_back(is_quoted ? rest.substr(2, end - 2) : rest.substr(1, end - 1));
    rest.remove_prefix(is_quoted ? end + 2 : end);
  }
  if (!rest.empty() || path_.empty()) {
    throw Error(Fault::kUsage, Quoted(text_) + " does not name a field",
                R"(.Payload.After.name, .Key, or .Metadata["file.path"])");
  }
  RequireOneOf(path_[0], {"Position", "Operation", "Metadata", "Key", "Payload"}, "a record");
  if (path_[0] == "Payload" && path_.size() > 1) RequireOneOf(path_[1], {"Before", "After"}, "the payload");
  if (path_[0] == "Position") throw Error(Fault::kUsage, "a processor cannot work on .Position");
  if (path_.size() > 1 && !is_data() && !is_in_data() && !is_in_metadata()) {
    throw Error(Fault::kUsage, fmt::format("{} leads into text, which has no fields", text_),
                R"(write a name that holds a dot as in .Metadata["file.path"])");
  }
}

size_t Reference::DataDepth() const {
  return path_.empty() ? SIZE_MAX : path_[0] == "Key" ? 1 : path_[0] == "Payload" ? 2 : SIZE_MAX;
}

Reference Reference::Sibling(std::string name) const {
  Reference sibling = *this;
  sibling.path_.back() = std::move(name);
  return sibling;
}

Record::Record(std::string position, Value metadata, Value key, Value after) {
  fields_.Set("Position", std::move(position));
  fields_.Set("Operation", "create");
  fields_.Set("Metadata", std::move(metadata));
  fields_.Set("Key", std::move(key));
  fields_.Set("Payload", Payload({}, std::move(after)));
}

Record Record::FromOpenCdc(const Value& document, std::string position) {
  for (const char* name : {"metadata", "payload"}) {
    if (IsObject(document[name])) continue;
    throw Error(Fault::kBadRecord, fmt::format("this is not an OpenCDC record: it has no {}", name));
  }
  Value metadata = Value::Object();
  for (const auto& [name, value] : document["metadata"].members()) {
    metadata.Set(name, IsText(value) ? value : GoJson(value));
  }
  Record record(std::move(position), std::move(metadata), Unwrapped(document["key"], "key"), {});
  const Value& payload = document["payload"];
  record.fields_.Set("Operation", CheckedOperation(document["operation"]));
  record.fields_.Set("Payload",
                     Payload(Unwrapped(payload["before"], "payload"), Unwrapped(payload["after"], "payload")));
  return record;
}

const Value* Record::Find(const Reference& reference) const {
  const Value* value = &fields_;
  for (const std::string& name : reference.path()) {
    if (value == nullptr || value->is_null()) return nullptr;
    if (!IsObject(*value)) {
      throw Error(Fault::kBadRecord, fmt::format("{} leads into data that is not structured", reference.text()),
                  "put a json.decode before this processor");
    }
    value = MemberOf(*value, name);
  }
  return value;
}

void Record::Set(const Reference& reference, Value value) {
  if (reference.is_in_metadata() && value.is_null()) return Erase(reference);
  const bool is_operation = reference.path()[0] == "Operation";
  const bool fits = reference.is_data() ? value.is_null() || IsText(value) || IsObject(value)
                                        : reference.is_in_data() || IsText(value);
  if (!fits || (!is_operation && !reference.is_data() && reference.path().size() == 1)) {
    throw Error(Fault::kBadRecord, fmt::format("{} cannot hold {}", reference.text(), Quoted(GoJson(value))));
  }
  if (!reference.is_data() && !IsUtf8(value.text())) {
    throw Error(Fault::kBadRecord, fmt::format("{} can hold only UTF-8 text", reference.text()));
  }
  if (is_operation) CheckedOperation(value);
  Find(reference);  // Throws if the path leads into data that is not structured.
  fields_ = Edited(std::move(fields_), reference.path(), std::move(value));
}

void Record::Erase(const Reference& reference) {
  if (reference.is_data()) return Set(reference, {});
  if (reference.path() == std::vector<std::string>{"Metadata"}) return fields_.Set("Metadata", Value::Object());
  if (reference.path() == std::vector<std::string>{"Payload"}) return fields_.Set("Payload", Payload({}, {}));
  if (Find(reference) != nullptr) fields_ = Edited(std::move(fields_), reference.path(), std::nullopt);
}

Value Record::ToOpenCdc() const {
  return Value::Object({{"position", Base64(position())},
                        {"operation", operation()},
                        {"metadata", metadata()},
                        {"key", Wrapped(key())},
                        {"payload", Value::Object({{"before", Wrapped(before())}, {"after", Wrapped(after())}})}});
}

std::string Record::ToJson() const {
  std::string json;
  AppendData(R"({"position":)", fields_["Position"], json);
  json.append(R"(,"operation":")").append(operation()).append(R"(","metadata":)");
  AppendValue(metadata(), json);
  AppendData(R"(,"key":)", key(), json);
  AppendData(R"(,"payload":{"before":)", before(), json);
  AppendData(R"(,"after":)", after(), json);
  json += "}}";
  return json;
}

std::string GoJson(const Value& value) {
  std::string json;
  AppendValue(value, json);
  return json;
}

std::string BytesOf(const Value& data) { return IsObject(data) ? GoJson(data) : data.text(); }

Value ObjectIn(const Value& data) {
  if (IsObject(data)) return data;
  return Trim(data.text()).starts_with('{') ? Value::ParseOrNull(data.text()) : Value();
}

}  // namespace millrace::conduit
