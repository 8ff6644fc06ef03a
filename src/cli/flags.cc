#include "cli/flags.h"

#include <fmt/core.h>

#include "base/text.h"
#include "format/read_options.h"

namespace millrace {
namespace {

template <typename Pairs>
ConfigNode MapOf(const Pairs& pairs, std::string_view flag, Problems& problems) {
  ConfigNode map = ConfigNode::Map();
  for (const std::string_view pair : pairs) {
    const size_t equals = flag == "connection" ? pair.find('=') : pair.rfind('=');
    if (equals == std::string_view::npos) {
      problems.Add({}, fmt::format("each part of --{} is NAME=VALUE", flag));
    } else {
      map.Add(std::string(Trim(pair.substr(0, equals))), std::string(Trim(pair.substr(equals + 1))));
    }
  }
  return map;
}

ConfigNode ListOf(std::string_view text) {
  ConfigNode list = ConfigNode::List();
  for (const std::string_view item : Split(text, ','))
    list.children.push_back(ConfigNode::Scalar(std::string(Trim(item))));
  return list;
}

}  // namespace

ConfigNode SectionNode(const Spec& spec, const std::map<std::string, std::string>& flags, Problems& problems) {
  ConfigNode section = ConfigNode::Map();
  for (const auto& [key, value] : flags) {
    const OptionType type = spec.Find(key)->type;
    if (type == OptionType::kMap) {
      section.Add(key, MapOf(Split(value, ','), key, problems));
    } else {
      section.Add(key, type == OptionType::kTextList ? ListOf(value) : ConfigNode::Scalar(value));
    }
  }
  return section;
}

ConfigNode ReadSection(const std::map<std::string, std::string>& flags, Problems& problems) {
  return SectionNode(ReadSpec(), flags, problems);
}

Settings SectionOf(const Spec& spec, const std::map<std::string, std::string>& flags, Problems& problems) {
  return {spec, SectionNode(spec, flags, problems), problems};
}

ConfigNode ConnectionSection(const std::vector<std::string>& pairs, Problems& problems) {
  return MapOf(pairs, "connection", problems);
}

}  // namespace millrace
