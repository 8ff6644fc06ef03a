#include "dialects/wso2/mediators/json_schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <set>

#include "base/error.h"
#include "base/names.h"
#include "base/text.h"
#include "base/utf8.h"
#include "data/moment.h"
#include "storage/uri.h"

namespace millrace::wso2 {
namespace {

using Type = Value::Type;

const std::map<std::string, std::string>& FormatPatterns() {
  static const std::map<std::string, std::string> patterns = [] {
    const std::string date = R"(\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01]))";
    const std::string time = R"(([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?([Zz]|[+-]\d\d:?\d\d))";
    return std::map<std::string, std::string>{
        {"date", date},
        {"time", time},
        {"date-time", date + "[Tt]" + time},
        {"email", R"([^@\s]+@[^@\s]+)"},
        {"hostname", R"((?i)(?<label>[a-z\d]([a-z\d-]{0,61}[a-z\d])?)(\.(?&label))*\.?)"},
        {"ipv4", R"((?<part>25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?&part)){3})"},
        {"uri", R"([A-Za-z][A-Za-z\d+.-]*:[^\s<>"{}|\\^`]*)"},
        {"uuid", R"((?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})"}};
  }();
  return patterns;
}

const Value* Member(const Value& object, std::string_view name) {
  const auto found = std::ranges::find(object.members(), name, &Value::Member::name);
  return found == object.members().end() ? nullptr : &found->value;
}

// Wide enough for every 64-bit integer.
long double NumberOf(const Value& number) { return std::strtold(number.text().c_str(), nullptr); }

// The same for values that JSON Schema calls equal.
std::string Normalised(const Value& json) {
  if (json.type() == Type::kNumber) return fmt::format("{}", NumberOf(json));
  if (json.type() != Type::kArray && json.type() != Type::kObject) return json.ToJson();
  std::vector<std::string> parts;
  for (const Value& item : json.items()) parts.push_back(Normalised(item));
  for (const auto& [name, value] : json.members()) parts.push_back(Value(name).ToJson() + Normalised(value));
  if (json.type() == Type::kObject) std::ranges::sort(parts);
  return fmt::format("{}{})", json.type() == Type::kArray ? '[' : '{', Join({parts.begin(), parts.end()}, ","));
}

bool HasType(const Value& json, std::string_view type) {
  constexpr std::array kNames{"null", "boolean", "number", "string", "array", "object"};
  if (type == "integer") return json.type() == Type::kNumber && json.text().find_first_of(".eE") == std::string::npos;
  return type == kNames[static_cast<size_t>(json.type())];
}

}  // namespace

// One value against one schema.
class JsonSchema::Checker {
 public:
  Checker(const JsonSchema& whole, const Value& schema, const Value& json, std::string path, int depth)
      : whole_(whole), schema_(schema), json_(json), path_(std::move(path)), depth_(depth) {}

  std::vector<std::string> Run() {
    constexpr int kDeepest = 500;
    if (depth_ > kDeepest) {
      throw Error(Fault::kBadRecord, fmt::format("the schema and the JSON are nested more than {} deep", kDeepest));
    }
    Require(schema_ != Value(false), "is not allowed");
    if (const Value* reference = Member(schema_, "$ref")) {
      Apply(whole_.Follow(reference->text()));
    } else {
      for (const auto& [keyword, rule] : schema_.members()) {
        CheckAny(keyword, rule);
        if (json_.type() == Type::kNumber) CheckNumber(keyword, rule);
        if (json_.type() == Type::kText) CheckText(keyword, rule);
        if (json_.type() == Type::kArray) CheckArray(keyword, rule);
        if (json_.type() == Type::kObject) CheckObject(keyword, rule);
      }
      for (const auto& [name, value] : json_.members()) CheckMember(name, value);
    }
    return std::move(violations_);
  }

 private:
  void Require(bool holds, std::string_view otherwise) {
    if (!holds) violations_.push_back(fmt::format("{}: {}", path_.empty() ? "/" : path_, otherwise));
  }

  void Keep(bool holds, std::string_view keyword, const Value& rule) {
    if (!holds) {
      Require(false,
              fmt::format("{} breaks {}: {}", Quoted(json_.type() == Type::kText ? json_.text() : json_.ToJson()),
                          keyword, rule.ToJson()));
    }
  }

  void Apply(const Value& schema, const Value& json, const std::string& path) {
    constexpr size_t kEnough = 100;
    for (std::string& violation : Checker(whole_, schema, json, path, depth_ + 1).Run()) {
      if (violations_.size() < kEnough) violations_.push_back(std::move(violation));
    }
  }

  void Apply(const Value& schema) { Apply(schema, json_, path_); }

  bool Fits(const Value& schema, const Value& json) const {
    return Checker(whole_, schema, json, "", depth_ + 1).Run().empty();
  }

  void CheckSize(const std::string& keyword, const Value& rule, std::string_view measure, size_t size) {
    if (!keyword.ends_with(measure) || keyword.size() != measure.size() + 3) return;
    if (keyword.starts_with("min")) Keep(size >= rule.uint64(), keyword, rule);
    if (keyword.starts_with("max")) Keep(size <= rule.uint64(), keyword, rule);
  }

  void CheckAny(const std::string& keyword, const Value& rule) {
    const auto has_type = [&](const Value& type) { return HasType(json_, type.text()); };
    const auto equals = [&](const Value& other) { return Normalised(other) == Normalised(json_); };
    const auto fits = [&](const Value& schema) { return Fits(schema, json_); };
    if (keyword == "type") Keep(has_type(rule) || std::ranges::any_of(rule.items(), has_type), keyword, rule);
    if (keyword == "enum") Keep(std::ranges::any_of(rule.items(), equals), keyword, rule);
    if (keyword == "const") Keep(equals(rule), keyword, rule);
    if (keyword == "anyOf") Keep(std::ranges::any_of(rule.items(), fits), keyword, rule);
    if (keyword == "oneOf") Keep(std::ranges::count_if(rule.items(), fits) == 1, keyword, rule);
    if (keyword == "not") Keep(!fits(rule), keyword, rule);
    if (keyword == "if") Apply(schema_[fits(rule) ? "then" : "else"]);
    if (keyword == "allOf") std::ranges::for_each(rule.items(), [&](const Value& schema) { Apply(schema); });
  }

  void CheckNumber(const std::string& keyword, const Value& rule) {
    if (rule.type() != Type::kNumber) return;
    const long double number = NumberOf(json_);
    const long double limit = NumberOf(rule);
    const auto at_limit = [&](const char* exclusive) { return number == limit && !schema_[exclusive].boolean(); };
    if (keyword == "minimum") Keep(number > limit || at_limit("exclusiveMinimum"), keyword, rule);
    if (keyword == "maximum") Keep(number < limit || at_limit("exclusiveMaximum"), keyword, rule);
    if (keyword == "exclusiveMinimum") Keep(number > limit, keyword, rule);
    if (keyword == "exclusiveMaximum") Keep(number < limit, keyword, rule);
    // A decimal fraction is not exact in binary, so the last few bits of the quotient do not count.
    if (keyword == "multipleOf") {
      Keep(std::abs(std::remainder(number, limit)) <= std::abs(number) * 1e-18L, keyword, rule);
    }
  }

  void CheckText(const std::string& keyword, const Value& rule) {
    const std::string& text = json_.text();
    CheckSize(keyword, rule, "Length", CountCharacters(text));
    if (keyword == "pattern") Keep(whole_.patterns_.at(rule.text()).Search(text), keyword, rule);
    if (keyword == "format") Keep(HasFormat(text, rule.text()), keyword, rule);
  }

  bool HasFormat(std::string_view text, const std::string& format) const {
    if (!whole_.patterns_.at(FormatPatterns().at(format)).Matches(text)) return false;
    const std::string_view day = text.substr(0, text.find_first_of("Tt"));
    return !format.starts_with("date") || ReadMoment(day).verdict == MomentReading::Verdict::kRead;
  }

  void CheckArray(const std::string& keyword, const Value& rule) {
    const std::vector<Value>& items = json_.items();
    CheckSize(keyword, rule, "Items", items.size());
    if (keyword == "contains") {
      Keep(std::ranges::any_of(items, [&](const Value& item) { return Fits(rule, item); }), keyword, rule);
    } else if (keyword == "uniqueItems" && rule.boolean()) {
      std::set<std::string> seen;
      Keep(std::ranges::all_of(items, [&](auto& item) { return seen.insert(Normalised(item)).second; }), keyword, rule);
    } else if (keyword == "items") {
      for (size_t i = 0; i < items.size(); ++i) {
        const Value& in_turn = i < rule.items().size() ? rule.items()[i] : schema_["additionalItems"];
        Apply(rule.type() == Type::kArray ? in_turn : rule, items[i], fmt::format("{}/{}", path_, i));
      }
    }
  }

  void RequireMembers(const Value& names) {
    for (const Value& name : names.items()) {
      Require(Member(json_, name.text()) != nullptr, "lacks " + Quoted(name.text()));
    }
  }

  void CheckObject(const std::string& keyword, const Value& rule) {
    CheckSize(keyword, rule, "Properties", json_.members().size());
    if (keyword == "required") RequireMembers(rule);
    if (keyword != "dependencies") return;
    for (const auto& [name, needs] : rule.members()) {
      if (Member(json_, name) != nullptr) needs.type() == Type::kArray ? RequireMembers(needs) : Apply(needs);
    }
  }

  void CheckMember(const std::string& name, const Value& value) {
    const std::string path = fmt::format("{}/{}", path_, Printable(name));
    std::vector<const Value*> schemas;
    if (const Value* declared = Member(schema_["properties"], name)) schemas.push_back(declared);
    for (const auto& [pattern, schema] : schema_["patternProperties"].members()) {
      if (whole_.patterns_.at(pattern).Search(name)) schemas.push_back(&schema);
    }
    if (schemas.empty()) schemas.push_back(&schema_["additionalProperties"]);
    for (const Value* schema : schemas) Apply(*schema, value, path);
    if (const Value* names = Member(schema_, "propertyNames")) Apply(*names, name, path);
  }

  const JsonSchema& whole_;
  const Value& schema_;  // Null allows anything.
  const Value& json_;
  std::string path_;
  int depth_;
  std::vector<std::string> violations_;
};

JsonSchema::JsonSchema(Value schema) : root_(std::move(schema)) { Prepare(root_); }

std::vector<std::string> JsonSchema::Check(const Value& json) const { return Checker(*this, root_, json, "", 0).Run(); }

void JsonSchema::Prepare(const Value& schema) {
  const auto compile = [&](const std::string& pattern) { patterns_.try_emplace(pattern, pattern); };
  for (const Value& listed : schema.items()) Prepare(listed);
  for (const auto& [keyword, rule] : schema.members()) {
    if (IsOneOf(keyword, {"items", "additionalItems", "additionalProperties", "propertyNames", "contains", "allOf",
                          "anyOf", "oneOf", "not", "if", "then", "else"})) {
      Prepare(rule);
    } else if (IsOneOf(keyword, {"properties", "patternProperties", "dependencies"})) {
      for (const auto& [name, inner] : rule.members()) {
        if (keyword == "patternProperties") compile(name);
        Prepare(inner);
      }
    } else if (keyword == "$ref" && std::ranges::find(references_, rule.text()) == references_.end()) {
      references_.push_back(rule.text());
      Prepare(Follow(rule.text()));
    } else if (keyword == "pattern") {
      compile(rule.text());
    } else if (keyword == "format") {
      if (!FormatPatterns().contains(rule.text())) {
        throw Error(Fault::kUsage, fmt::format("the format {} is not supported", rule.ToJson()), "a pattern");
      }
      compile(FormatPatterns().at(rule.text()));
    } else if (IsOneOf(keyword, {"prefixItems", "unevaluatedItems", "unevaluatedProperties", "dependentRequired",
                                 "dependentSchemas", "minContains", "maxContains", "$dynamicRef", "$recursiveRef"})) {
      throw Error(Fault::kUsage, fmt::format("the keyword {} is not supported", keyword), "draft 4, 6 or 7");
    }
  }
}

const Value& JsonSchema::Follow(const std::string& reference) const {
  const std::vector<std::string_view> steps = Split(reference, '/');
  const Value* found = steps[0] == "#" ? &root_ : nullptr;
  for (size_t i = 1; found != nullptr && i < steps.size(); ++i) {
    const std::string name = ReplaceAll(ReplaceAll(PercentDecode(steps[i]), "~1", "/"), "~0", "~");
    const size_t index = ParseInteger(name).value_or(-1);
    found = index < found->items().size() ? &found->items()[index] : Member(*found, name);
  }
  if (found != nullptr) return *found;
  throw Error(Fault::kUsage, fmt::format("{} is not in this schema", Quoted(reference)), "#/definitions/name");
}

}  // namespace millrace::wso2
