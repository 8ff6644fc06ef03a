#include "config/spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

namespace millrace {
namespace {

using NodeType = ConfigNode::Type;

std::optional<bool> ParseBoolean(std::string_view text) {
  const std::string word = AsciiLower(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

std::optional<std::string_view> FindChoice(const Option& option, std::string_view text) {
  for (const std::string_view choice : option.choices) {
    if (EqualsIgnoringCase(choice, text)) return choice;
  }
  return std::nullopt;
}

// What `value` should have been, or nothing if it is fine.
std::string Expectation(const Option& option, const ConfigNode& value) {
  const bool scalar = value.type == NodeType::kScalar;
  switch (option.type) {
    case OptionType::kText:
    case OptionType::kSecret:
      return scalar ? "" : "text, in quotes if it starts with { or [";
    case OptionType::kBoolean:
      return ParseBoolean(value.text) ? "" : "true or false";
    case OptionType::kInteger:
      return ParseInteger(value.text).value_or(-1) >= 0 ? "" : "a whole number, 0 or more";
    case OptionType::kDuration:
      return ParseDuration(value.text) ? "" : "a duration with its unit, such as 500ms, 2s, 5m, 1h or 7d";
    case OptionType::kSize:
      return ParseSize(value.text) ? "" : "a size, such as 4096, 64KiB or 1GB";
    case OptionType::kChoice:
      return FindChoice(option, value.text) ? "" : SuggestName(value.text, option.choices);
    case OptionType::kTextList: {
      const auto is_scalar = [](const ConfigNode& item) { return item.type == NodeType::kScalar; };
      const bool list = value.type == NodeType::kList && std::ranges::all_of(value.children, is_scalar);
      return scalar || list ? "" : "a list of text, such as [a, b], with the word null in quotes";
    }
    case OptionType::kMap:
      return value.type == NodeType::kMap ? "" : "a map, such as {name: value}";
    case OptionType::kList:
      return value.type == NodeType::kList ? "" : "a list, with a dash before each item";
    case OptionType::kSection:
    case OptionType::kAny:
      break;
  }
  return "";
}

bool IsShortForm(const Spec& spec, const ConfigNode& node) {
  if (spec.shorthand.empty() || node.type == NodeType::kNull) return false;
  if (node.type != NodeType::kMap) return true;
  const OptionType type = spec.Find(spec.shorthand)->type;
  return (type == OptionType::kMap || type == OptionType::kAny) && node.Find(spec.shorthand) == nullptr;
}

// Reports an entry that the spec does not allow, and returns whether it can be used.
bool CheckEntry(const Spec& spec, const ConfigNode& entry, Problems& problems) {
  const Option* option = spec.Find(entry.key);
  if (option == nullptr) {
    std::vector<std::string_view> names;
    names.reserve(spec.options.size());
    for (const Option& known : spec.options) names.push_back(known.name);
    problems.Add(entry.key_place, fmt::format("{} has no option {}", spec.name, Quoted(entry.key)),
                 SuggestName(entry.key, names));
    return false;
  }
  if (entry.type == NodeType::kNull) {
    const bool may_be_empty = option->type >= OptionType::kMap && !option->required;
    if (!may_be_empty)
      problems.Add(entry.key_place, fmt::format("{} has no value", entry.key),
                   "give it one, in quotes if it is the word null");
    return false;
  }
  if (option->type == OptionType::kSecret) RegisterSecret(entry.text);
  const std::string expected = Expectation(*option, entry);
  if (expected.empty()) return true;
  const std::string given = entry.type == NodeType::kScalar ? Quoted(entry.text)
                            : entry.type == NodeType::kList ? "this list"
                                                            : "a map";
  problems.Add(entry.place, fmt::format("{} cannot be {}", entry.key, given), expected);
  return false;
}

}  // namespace

const Option* Spec::Find(std::string_view option) const {
  const auto found = std::ranges::find(options, option, &Option::name);
  return found == options.end() ? nullptr : &*found;
}

Settings::Settings(const Spec& spec, ConfigNode node, Problems& problems)
    : spec_(&spec), node_(ConfigNode::Map(node.place)), problems_(&problems) {
  if (IsShortForm(spec, node)) {
    node = ConfigNode::Map(node_.place).Add(std::string(spec.shorthand), std::move(node));
  } else if (node.type != NodeType::kMap && node.type != NodeType::kNull) {
    problems.Add(node.place, fmt::format("{} takes a map of options", spec.name), spec.example);
    return;
  }
  for (const Option& option : spec.options) {
    if (option.required && node.Find(option.name) == nullptr) {
      problems.Add(node.key_place.file ? node.key_place : node.place,
                   fmt::format("{} needs the option {}", spec.name, option.name),
                   fmt::format("add {}: {}", option.name, option.help));
    }
  }
  for (ConfigNode& entry : node.children) {
    if (CheckEntry(spec, entry, problems)) node_.children.push_back(std::move(entry));
  }
}

const Option& Settings::Declared(std::string_view name) const {
  const Option* option = spec_->Find(name);
  MILLRACE_CHECK(option != nullptr);
  return *option;
}

bool Settings::Has(std::string_view name) const { return node_.Find(Declared(name).name) != nullptr; }

ConfigNode Settings::Node(std::string_view name) const {
  const Option& option = Declared(name);
  if (const ConfigNode* given = node_.Find(name)) return *given;
  if (option.fallback.empty()) return {.place = node_.place};
  return ConfigNode::Scalar(std::string(option.fallback), node_.place);
}

std::string Settings::Text(std::string_view name) const {
  const std::string text = Node(name).text;
  return std::string(FindChoice(Declared(name), text).value_or(text));
}

bool Settings::Boolean(std::string_view name) const { return ParseBoolean(Text(name)).value_or(false); }

int64_t Settings::Integer(std::string_view name) const { return ParseInteger(Text(name)).value_or(0); }

Duration Settings::Interval(std::string_view name) const {
  return ParseDuration(Text(name)).value_or(Duration::zero());
}

uint64_t Settings::Size(std::string_view name) const { return ParseSize(Text(name)).value_or(0); }

std::vector<std::string> Settings::TextList(std::string_view name) const {
  const ConfigNode node = Node(name);
  if (node.type == NodeType::kScalar) return {node.text};
  std::vector<std::string> texts;
  texts.reserve(node.children.size());
  for (const ConfigNode& item : node.children) texts.push_back(item.text);
  return texts;
}

Settings Settings::Section(std::string_view name) const {
  const Option& option = Declared(name);
  MILLRACE_CHECK(option.section != nullptr);
  if (Has(name) || !option.fallback.empty()) return {*option.section, Node(name), *problems_};
  // A section that was left out is not also missing its own required options.
  Problems ignored;
  Settings defaults(*option.section, Node(name), ignored);
  defaults.problems_ = problems_;
  return defaults;
}

void Settings::Refuse(std::string_view name, std::string_view message, std::string_view hint) const {
  problems_->Add(Node(name).place, message, hint);
}

std::string SuggestName(std::string_view typed, const std::vector<std::string_view>& known) {
  if (const auto closest = ClosestMatch(typed, known)) return fmt::format("did you mean {}?", *closest);
  return known.empty() ? "remove it" : "one of " + Join(known, ", ");
}

}  // namespace millrace
