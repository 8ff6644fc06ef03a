#include "dialects/conduit/template_functions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <compare>
#include <cstdio>
#include <cstdlib>

#include "base/bytes.h"
#include "base/checksum.h"
#include "base/names.h"
#include "base/text.h"
#include "data/json.h"
#include "dialects/conduit/record.h"
#include "expr/regex.h"
#include "net/percent.h"
#include "storage/path.h"

namespace millrace::conduit {
namespace {

using Arguments = std::span<const Value>;
using Type = Value::Type;

[[noreturn]] void Refuse(const Value& value, std::string_view why, std::string hint = {}) {
  throw Error(Fault::kBadRecord, fmt::format("{} {}", IsText(value) ? Quoted(value.text()) : Printed(value), why),
              std::move(hint));
}

const std::string& Text(const Value& value) {
  if (!IsText(value) && !value.is_null()) Refuse(value, "is not text", "pass it through toString");
  return value.text();
}

// Wide enough for any 64-bit integer.
std::optional<long double> NumberIn(const Value& value) {
  if (value.type() == Type::kBoolean) return value.boolean() ? 1 : 0;
  char* end = nullptr;
  const long double number = std::strtold(value.text().c_str(), &end);
  return !value.text().empty() && *end == '\0' && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

// As in Sprig, what is not a number counts as 0.
long double Number(const Value& value) { return NumberIn(value).value_or(0); }

int64_t Narrowed(long double number) {
  if (std::fabs(number) > INT64_MAX) throw Error(Fault::kBadRecord, "a number does not fit in 64 bits");
  return static_cast<int64_t>(number);
}

int64_t Integer(const Value& value) { return Narrowed(Number(value)); }
long double Whole(const Value& value) { return std::trunc(Number(value)); }

int64_t Divisor(const Value& value) {
  if (Integer(value) == 0) Refuse(value, "cannot divide");
  return Integer(value);
}

Value Float(Arguments a) {
  const auto number = static_cast<double>(Number(a[0]));
  if (!std::isfinite(number)) Refuse(a[0], "is too large");
  return Value::Number(fmt::format("{}", number));
}

std::partial_ordering Compare(const Value& a, const Value& b) {
  if (a.type() != b.type() || a.is_null() || a.type() > Type::kText) {
    Refuse(a, fmt::format("cannot be compared with {}", GoJson(b)), "metadata is text: quote the value, or use int");
  }
  return a.type() == Type::kNumber ? Number(a) <=> Number(b) : a.text() <=> b.text();
}

Value Equal(Arguments a) {
  return std::ranges::any_of(a.subspan(1), [&](const Value& other) {
    return a[0].is_null() || other.is_null() ? a[0] == other : std::is_eq(Compare(a[0], other));
  });
}

Value Index(Arguments a) {
  const Value* value = a.data();
  for (const Value& key : a.subspan(1)) {
    const int64_t place = key.type() == Type::kNumber ? ParseInteger(key.text()).value_or(-1) : -1;
    if (place >= 0 && place < std::ssize(value->items())) {
      value = &value->items()[place];
    } else if (IsObject(*value)) {
      value = &(*value)[Text(key)];
    } else {
      Refuse(key, "is not an index of that value", "raw data needs a json.decode first");
    }
  }
  return *value;
}

Value Length(Arguments a) {
  return a[0].type() < Type::kArray ? Text(a[0]).size() : a[0].items().size() + a[0].members().size();
}

std::string FormatOne(std::string spec, char verb, const Value& value) {
  if ((verb == 'd' || verb == 'f') && !NumberIn(value)) Refuse(value, "is not a number", "print it with %v");
  std::array<char, 2048> text{};
  if (verb == 'd' || (verb == 'x' && value.type() == Type::kNumber)) {
    std::snprintf(text.data(), text.size(), spec.append("l").append(1, verb).c_str(), Integer(value));
  } else if (verb == 'f') {
    std::snprintf(text.data(), text.size(), spec.append("f").c_str(), static_cast<double>(Number(value)));
  } else if (spec == "%" && (verb == 's' || verb == 'v' || verb == 't' || verb == 'q')) {
    return verb == 'q' ? Value(Printed(value)).ToJson() : Printed(value);
  } else {
    Refuse(spec + verb, "is not among the formats that millrace has", "%s, %v, %q, %t, or %d, %x and %f with a width");
  }
  return text.data();
}

Value Printf(Arguments a) {
  static const Regex kVerb(R"(%[-+0 ]?\d{0,3}(?:\.\d{1,2})?[a-zA-Z%])");
  std::string out;
  std::string_view format = Text(a[0]);
  Arguments values = a.subspan(1);
  for (Regex::Groups found; kVerb.Search(format, &found);) {
    const std::string_view verb = found[0];
    out.append(format.data(), verb.data());
    format.remove_prefix(verb.data() + verb.size() - format.data());
    if (verb.back() == '%') {
      out += '%';
      continue;
    }
    if (values.empty()) Refuse(a[0], "needs more values");
    out += FormatOne(std::string(verb.substr(0, verb.size() - 1)), verb.back(), values[0]);
    values = values.subspan(1);
  }
  return out.append(format);
}

Value Print(Arguments a) {
  std::string out;
  for (size_t i = 0; i < a.size(); ++i) {
    out.append(i > 0 && !IsText(a[i - 1]) && !IsText(a[i]) ? " " : "").append(Printed(a[i]));
  }
  return out;
}

Value Upper(Arguments a) {
  std::string text = Text(a[0]);
  for (char& byte : text) byte = static_cast<char>(std::toupper(static_cast<unsigned char>(byte)));
  return text;
}

Value DecodeBase64(Arguments a) {
  if (std::optional<std::string> bytes = FromBase64(Text(a[0]))) return std::move(*bytes);
  Refuse(a[0], "is not base64");
}

Value SplitList(Arguments a) {
  if (Text(a[0]).empty()) Refuse(a[0], "cannot separate anything");
  Value parts = Value::Array();
  for (const std::string_view part : SplitAt(Text(a[1]), a[0].text())) parts.Append(part);
  return parts;
}

Value Extension(Arguments a) {
  const std::string_view name = NameOf(Text(a[0]));
  return name.substr(std::min(name.rfind('.'), name.size()));
}

}  // namespace

const std::vector<TemplateFunction>& TemplateFunctions() {
  using A = Arguments;
  constexpr size_t kMany = SIZE_MAX;
  static const std::vector<TemplateFunction> functions{
      {"and", 1, kMany, nullptr},
      {"or", 1, kMany, nullptr},
      {"not", 1, 1, [](A a) { return Value(!IsTruthy(a[0])); }},
      {"eq", 2, kMany, Equal},
      {"ne", 2, 2, [](A a) { return Value(!Equal(a).boolean()); }},
      {"lt", 2, 2, [](A a) { return Value(std::is_lt(Compare(a[0], a[1]))); }},
      {"le", 2, 2, [](A a) { return Value(std::is_lteq(Compare(a[0], a[1]))); }},
      {"gt", 2, 2, [](A a) { return Value(std::is_gt(Compare(a[0], a[1]))); }},
      {"ge", 2, 2, [](A a) { return Value(std::is_gteq(Compare(a[0], a[1]))); }},
      {"index", 1, kMany, Index},
      {"len", 1, 1, Length},
      {"print", 0, kMany, Print},
      {"printf", 1, kMany, Printf},
      {"urlquery", 1, 1, [](A a) { return Value(ReplaceAll(PercentEncode(Printed(a[0])), "%20", "+")); }},
      {"empty", 1, 1, [](A a) { return Value(!IsTruthy(a[0])); }},
      {"default", 2, 2, [](A a) { return IsTruthy(a[1]) ? a[1] : a[0]; }},
      {"ternary", 3, 3, [](A a) { return IsTruthy(a[2]) ? a[0] : a[1]; }},
      {"hasKey", 2, 2,
       [](A a) { return Value(std::ranges::count(a[0].members(), Text(a[1]), &Value::Member::name) > 0); }},
      {"contains", 2, 2, [](A a) { return Value(Text(a[1]).find(Text(a[0])) != std::string::npos); }},
      {"hasPrefix", 2, 2, [](A a) { return Value(Text(a[1]).starts_with(Text(a[0]))); }},
      {"hasSuffix", 2, 2, [](A a) { return Value(Text(a[1]).ends_with(Text(a[0]))); }},
      {"regexMatch", 2, 2, [](A a) { return Value(Regex(Text(a[0])).Search(Text(a[1]))); }},
      {"regexReplaceAll", 3, 3, [](A a) { return Value(Regex(Text(a[0])).Replace(Text(a[1]), Text(a[2]))); }},
      {"lower", 1, 1, [](A a) { return Value(AsciiLower(Text(a[0]))); }},
      {"upper", 1, 1, Upper},
      {"trim", 1, 1, [](A a) { return Value(Trim(Text(a[0]))); }},
      {"trimPrefix", 2, 2,
       [](A a) { return Text(a[1]).starts_with(Text(a[0])) ? Value(a[1].text().substr(a[0].text().size())) : a[1]; }},
      {"trimSuffix", 2, 2,
       [](A a) {
         const std::string& text = Text(a[1]);
         return text.ends_with(Text(a[0])) ? Value(text.substr(0, text.size() - a[0].text().size())) : a[1];
       }},
      {"replace", 3, 3,
       [](A a) { return Text(a[0]).empty() ? a[2] : Value(ReplaceAll(Text(a[2]), a[0].text(), Text(a[1]))); }},
      {"splitList", 2, 2, SplitList},
      {"quote", 1, 1, [](A a) { return Value(Value(Printed(a[0])).ToJson()); }},
      {"base", 1, 1, [](A a) { return Value(NameOf(Text(a[0]))); }},
      {"ext", 1, 1, Extension},
      {"toString", 1, 1, [](A a) { return Value(Printed(a[0])); }},
      {"toJson", 1, 1, [](A a) { return Value(GoJson(a[0])); }},
      {"fromJson", 1, 1, [](A a) { return Value::Parse(Text(a[0])); }},
      {"b64enc", 1, 1, [](A a) { return Value(Base64(Text(a[0]))); }},
      {"b64dec", 1, 1, DecodeBase64},
      {"sha256sum", 1, 1, [](A a) { return Value(HexDigest("SHA256", Text(a[0]))); }},
      {"int", 1, 1, [](A a) { return Value(Integer(a[0])); }},
      {"int64", 1, 1, [](A a) { return Value(Integer(a[0])); }},
      {"atoi", 1, 1, [](A a) { return Value(ParseInteger(Text(a[0])).value_or(0)); }},
      {"float64", 1, 1, Float},
      {"add", 2, 2, [](A a) { return Value(Narrowed(Whole(a[0]) + Whole(a[1]))); }},
      {"sub", 2, 2, [](A a) { return Value(Narrowed(Whole(a[0]) - Whole(a[1]))); }},
      {"mul", 2, 2, [](A a) { return Value(Narrowed(Whole(a[0]) * Whole(a[1]))); }},
      {"div", 2, 2, [](A a) { return Value(Integer(a[0]) / Divisor(a[1])); }},
      {"mod", 2, 2, [](A a) { return Value(Integer(a[0]) % Divisor(a[1])); }},
  };
  return functions;
}

bool IsTruthy(const Value& value) {
  if (value.type() == Type::kBoolean || value.type() == Type::kNumber) return Number(value) != 0;
  return !value.text().empty() || !value.items().empty() || !value.members().empty();
}

std::string Printed(const Value& value) {
  if (value.type() < Type::kArray) return value.is_null() ? "<nil>" : value.text();
  std::vector<Value::Member> members = value.members();
  std::ranges::sort(members, {}, &Value::Member::name);
  std::string parts;
  for (const Value& item : value.items()) parts += " " + Printed(item);
  for (const auto& [name, member] : members) parts += fmt::format(" {}:{}", name, Printed(member));
  return fmt::format("{}[{}]", IsObject(value) ? "map" : "", parts.erase(0, 1));
}

std::optional<bool> ParseGoBoolean(std::string_view text) {
  if (IsOneOf(text, {"1", "t", "T", "true", "True", "TRUE"})) return true;
  if (IsOneOf(text, {"0", "f", "F", "false", "False", "FALSE"})) return false;
  return std::nullopt;
}

}  // namespace millrace::conduit
