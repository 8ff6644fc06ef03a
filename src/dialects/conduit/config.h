#pragma once

// A pipeline file as Conduit reads it, and what its connectors and processors are built with.

#include <string>
#include <string_view>
#include <vector>

#include "base/stop.h"
#include "config/spec.h"
#include "storage/locator.h"

namespace millrace::conduit {

struct Context {
  Locator& locator;
  const Stop& stop;
  Problems& problems;
};

// Each YAML document of the file, with variables expanded and merge keys resolved.
std::vector<ConfigNode> ReadDocuments(const ConfigFile& file, Problems& problems);

// The items of a list, or the entries of a map as version 1 has them, each read with `spec`. Their ids must differ.
std::vector<Settings> ReadItems(const Settings& owner, std::string_view option, const Spec& spec);

inline Option Required(std::string_view name, OptionType type, std::string_view help) {
  return {.name = name, .type = type, .help = help, .required = true};
}

// A connector or a processor. The name of its spec is that of the plugin.
template <typename Build>
struct Plugin {
  Spec spec;
  Build* build;
};

// The place among `names` of the plugin that `plugin` names, as in "builtin:file@v0.9.0". SIZE_MAX if it is refused.
size_t FindPluginName(const ConfigNode& plugin, const std::vector<std::string_view>& names, std::string_view kind,
                      Problems& problems);

template <typename Build>
const Plugin<Build>* FindPlugin(const ConfigNode& plugin, const std::vector<Plugin<Build>>& catalog,
                                std::string_view kind, Problems& problems) {
  std::vector<std::string_view> names;
  names.reserve(catalog.size());
  for (const Plugin<Build>& known : catalog) names.push_back(known.spec.name);
  const size_t place = FindPluginName(plugin, names, kind, problems);
  return place < catalog.size() ? &catalog[place] : nullptr;
}

// The `settings` of a connector or a processor. An empty one counts as left out, unless its option is a kAny. An option
// "headers.*" gathers all that start with "headers." in a map.
Settings ReadSettings(const Settings& owner, const Spec& spec);

// The parts of a setting between its commas, trimmed.
std::vector<std::string> ReadList(const Settings& settings, std::string_view option);

// Logs a warning that names the setting's line.
void Warn(const Settings& settings, std::string_view option, std::string_view message);

}  // namespace millrace::conduit
