#include "dialects/conduit/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <set>

#include "base/text.h"
#include "config/report.h"
#include "config/yaml.h"

namespace millrace::conduit {
namespace {

using Type = ConfigNode::Type;

// How much of what follows a dollar sign Go takes for a variable, with its braces. 0 if the sign stands for itself.
size_t VariableSize(std::string_view text) {
  if (text.starts_with('{')) return text.find('}') + 1;
  if (text.find_first_of("*#$@!?-0123456789") == 0) return 1;
  const auto is_letter = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_'; };
  return std::ranges::find_if_not(text, is_letter) - text.begin();
}

void ExpandVariables(ConfigNode& scalar) {
  std::string expanded;
  std::string_view rest = scalar.text;
  for (size_t dollar = 0; (dollar = rest.find('$')) != std::string_view::npos;) {
    expanded += rest.substr(0, dollar);
    const std::string_view word = rest.substr(dollar + 1, VariableSize(rest.substr(dollar + 1)));
    rest.remove_prefix(dollar + 1 + word.size());
    const bool is_braced = word.starts_with('{');
    const std::string name(is_braced ? word.substr(1, word.size() - 2) : word);
    if (const char* value = word.empty() ? "$" : std::getenv(name.c_str())) {
      expanded += value;
    } else if (is_braced) {
      WarnAt(scalar.place, fmt::format("the variable {} is not set, so it stands for nothing", name));
    } else {  // It may be a part of a password, so it is not named.
      WarnAt(scalar.place, fmt::format("a $ in {} starts a variable that is not set, so it is left out", scalar.key));
    }
  }
  scalar.text = expanded.append(rest);
}

void Resolve(ConfigNode& node) {
  if (node.type == Type::kScalar) ExpandVariables(node);
  for (ConfigNode& child : node.children) Resolve(child);
  const ConfigNode* merge = node.Find("<<");
  if (merge == nullptr) return;
  const std::vector<ConfigNode> maps = merge->type == Type::kList ? merge->children : std::vector{*merge};
  std::erase_if(node.children, [](const ConfigNode& child) { return child.key == "<<"; });
  for (const ConfigNode& map : maps) {
    for (const ConfigNode& entry : map.children) {
      if (node.Find(entry.key) == nullptr) node.children.push_back(entry);
    }
  }
}

}  // namespace

std::vector<ConfigNode> ReadDocuments(const ConfigFile& file, Problems& problems) {
  std::vector<ConfigNode> documents;
  for (size_t start = 0, lines = 0; start < file.text.size();) {
    const size_t end = std::min(file.text.find("\n---", start), file.text.size() - 1) + 1;
    const std::string text = file.text.substr(start, end - start);
    ConfigNode document = ParseYamlAsWritten({file.name, std::string(lines, '\n') + text}, problems);
    Resolve(document);
    if (document.type != Type::kNull) documents.push_back(std::move(document));
    lines += std::ranges::count(text, '\n');
    start = end;
  }
  return documents;
}

std::vector<Settings> ReadItems(const Settings& owner, std::string_view option, const Spec& spec) {
  const ConfigNode items = owner.Node(option);
  if (items.type == Type::kScalar) owner.Refuse(option, fmt::format("{} must be a list", option));
  std::vector<Settings> read;
  std::set<std::string> ids;
  for (ConfigNode item : items.children) {
    if (items.type == Type::kMap && item.type == Type::kMap && item.Find("id") == nullptr) {
      item.Add("id", ConfigNode::Scalar(item.key, item.key_place));
    }
    const Settings& settings = read.emplace_back(spec, std::move(item), owner.problems());
    constexpr size_t kLongestId = 128;
    const std::string id = settings.Text("id");
    if (settings.Has("id") && (id.empty() || id.size() > kLongestId || id.find('/') != std::string::npos)) {
      settings.Refuse("id", fmt::format("an id has 1 to {} bytes, and no slash", kLongestId));
    } else if (settings.Has("id") && !ids.insert(id).second) {
      settings.Refuse("id", fmt::format("another {} has this id", spec.name));
    }
  }
  return read;
}

size_t FindPluginName(const ConfigNode& plugin, const std::vector<std::string_view>& names, std::string_view kind,
                      Problems& problems) {
  if (plugin.type != Type::kScalar) return SIZE_MAX;  // Which has been reported.
  std::string_view name = std::string_view(plugin.text).substr(0, plugin.text.find('@'));
  for (const std::string_view prefix : {"builtin:", "standalone:", "any:"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (const auto found = std::ranges::find(names, name); found != names.end()) return found - names.begin();
  problems.Add(plugin.place, fmt::format("millrace has no {} {}", kind, Quoted(name)), SuggestName(name, names));
  return SIZE_MAX;
}

Settings ReadSettings(const Settings& owner, const Spec& spec) {
  ConfigNode given = owner.Node("settings");
  std::vector<ConfigNode> entries = std::exchange(given.children, {});
  given.type = Type::kMap;
  std::erase_if(entries, [&](const ConfigNode& entry) {
    const Option* option = spec.Find(entry.key);
    const bool may_be_empty = option != nullptr && option->type == OptionType::kAny && entry.type == Type::kScalar;
    return entry.type <= Type::kScalar && entry.text.empty() && option != nullptr && !may_be_empty;
  });
  for (const Option& option : spec.options) {
    if (!option.name.ends_with(".*")) continue;
    const std::string_view prefix = option.name.substr(0, option.name.size() - 1);
    ConfigNode family = ConfigNode::Map(given.place);
    std::erase_if(entries, [&](const ConfigNode& entry) {
      if (entry.key.starts_with(prefix)) family.Add(entry.key.substr(prefix.size()), entry);
      return entry.key.starts_with(prefix);
    });
    given.Add(std::string(option.name), std::move(family));
  }
  given.children.insert(given.children.end(), entries.begin(), entries.end());
  return {spec, std::move(given), owner.problems()};
}

std::vector<std::string> ReadList(const Settings& settings, std::string_view option) {
  std::vector<std::string> parts;
  for (const std::string& text : settings.TextList(option)) {
    for (const std::string_view part : Split(text, ',')) {
      if (!Trim(part).empty()) parts.emplace_back(Trim(part));
    }
  }
  return parts;
}

void Warn(const Settings& settings, std::string_view option, std::string_view message) {
  WarnAt(settings.Node(option).place, message);
}

}  // namespace millrace::conduit
