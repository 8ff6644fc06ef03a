// YAML.

#include <yaml-cpp/yaml.h>

#include "base/text.h"
#include "data/json.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/transformers/streams.h"
#include "expr/regex.h"

namespace millrace::gingester {
namespace {

// Aliases can repeat a node, and can make it hold itself, so `budget` counts the values that may still be made.
Json YamlAsJson(const YAML::Node& yaml, size_t depth, size_t& budget) {
  static const Regex number(R"([-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?)");
  if (budget-- == 0 || depth > kMaxNesting) Fail("the YAML is nested too deeply, or its aliases repeat too much");
  if (yaml.IsScalar()) {
    const std::string& text = yaml.Scalar();
    if (yaml.Tag() != "?") return JsonText(text);
    if (EqualsIgnoringCase(text, "true") || EqualsIgnoringCase(text, "false")) {
      return JsonTree::Make(JsonType::kBoolean, AsciiLower(text));
    }
    const std::string digits = text.substr(text.starts_with('+') ? 1 : 0);
    if (IsJsonNumber(digits)) return JsonTree::Make(JsonType::kNumber, JavaNumber(digits));
    return number.Matches(text) && text.find('.') != std::string::npos
               ? ToJson(Item::Real(kDouble, std::strtod(text.c_str(), nullptr)))
               : JsonText(text);
  }
  Json json = JsonTree::Make(yaml.IsMap() ? JsonType::kObject : yaml.IsSequence() ? JsonType::kArray : JsonType::kNull);
  for (const auto& entry : yaml) {
    if (yaml.IsMap()) {
      json->Set(entry.first.as<std::string>(), YamlAsJson(entry.second, depth + 1, budget));
    } else {
      json->Append(YamlAsJson(entry, depth + 1, budget));
    }
  }
  return json;
}

Item YamlToJson(const Item& in) {
  const std::string text = circuit::Input(TextOf(in)).ReadAll();
  size_t budget = text.size() + 1'000'000;
  try {
    return Item::Json(YamlAsJson(YAML::Load(text), 0, budget));
  } catch (const YAML::Exception& error) {
    throw Error(Fault::kBadFile, fmt::format("not valid YAML at line {}: {}", error.mark.line + 1, error.msg));
  }
}

struct YamlWriter {
  static std::string Plainly(const std::string& text) {
    static const Regex plain(R"((?i)(?!(true|false|null|yes|no|on|off|y|n)\z)[\pL_/$]([\pL\pN_./$ -]*[\pL\pN_./$-])?)");
    return plain.Matches(text) ? text : JsonText(text)->ToJson();
  }

  static bool IsBlock(const JsonTree& json) { return json.is_container() && !json.children().empty(); }

  // The first line goes on from what is there.
  void Write(const JsonTree& json, size_t indent, std::string& out) const {
    if (!IsBlock(json)) {
      out += (json.is_text() && minimizes_quotes ? Plainly(json.text()) : json.ToJson()) + "\n";
      return;
    }
    for (const auto& child : json.children()) {
      if (&child != json.children().data()) out.append(indent, ' ');
      const size_t inner = json.is_object() && child.value->is_array() ? indent : indent + 2;
      out += json.is_array() ? "- "
                             : Plainly(child.name) + (IsBlock(*child.value) ? ":\n" + std::string(inner, ' ') : ": ");
      Write(*child.value, inner, out);
    }
  }

  void operator()(V v) const {
    std::string out = IsBlock(v.in.tree()) ? "---\n" : "--- ";
    Write(v.in.tree(), 0, out);
    v.Emit(Item::Text(std::move(out)));
  }

  bool minimizes_quotes;
};

Behaviour JsonToYaml(Setup& s) {
  for (const std::string& feature : s.Strings("features")) {
    if (feature != "MINIMIZE_QUOTES") Refuse(fmt::format("the feature {} is not supported", Quoted(feature)));
  }
  return YamlWriter{!s.Strings("features").empty()};
}

}  // namespace

Family YamlTransformers() {
  return {"YAML",
          {
              {"YamlToJson", kInput, kJson, "", YamlToJson},
              {"Yaml.JsonToYaml", kJson, kText, "features...", JsonToYaml},
          }};
}

}  // namespace millrace::gingester
