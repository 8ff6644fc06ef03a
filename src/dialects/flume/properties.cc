#include "dialects/flume/properties.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>

#include "base/text.h"
#include "config/report.h"
#include "format/java_properties.h"

namespace millrace::flume {
namespace {

// Flume's own classes, by the last part of their names.
constexpr std::array<std::pair<std::string_view, std::string_view>, 19> kAliases{{
    {"MemoryChannel", "memory"},
    {"FileChannel", "file"},
    {"SpillableMemoryChannel", "spillablememory"},
    {"LoggerSink", "logger"},
    {"NullSink", "null"},
    {"RollingFileSink", "file_roll"},
    {"HDFSEventSink", "hdfs"},
    {"HttpSink", "http"},
    {"KafkaSink", "kafka"},
    {"TimestampInterceptor$Builder", "timestamp"},
    {"HostInterceptor$Builder", "host"},
    {"StaticInterceptor$Builder", "static"},
    {"RegexFilteringInterceptor$Builder", "regex_filter"},
    {"SearchAndReplaceInterceptor$Builder", "search_replace"},
    {"ReplicatingChannelSelector", "replicating"},
    {"MultiplexingChannelSelector", "multiplexing"},
    {"DefaultSinkProcessor", "default"},
    {"FailoverSinkProcessor", "failover"},
    {"LoadBalancingSinkProcessor", "load_balance"},
}};

std::string_view AliasOf(std::string_view type) {
  if (!type.starts_with("org.apache.flume.")) return type;
  for (const auto& [name, alias] : kAliases) {
    if (name == type.substr(type.rfind('.') + 1)) return alias;
  }
  return type;
}

// `opening` is "${env:" or "${".
void Substitute(ConfigNode& entry, std::string_view opening, Problems& problems) {
  std::string& text = entry.text;
  for (size_t at = 0; (at = text.find(opening, at)) != std::string::npos;) {
    const size_t end = text.find('}', at);
    if (end == std::string::npos) return;
    const std::string name = text.substr(at + opening.size(), end - at - opening.size());
    const char* found = std::getenv(name.c_str());
    if (found == nullptr) {
      problems.Add(entry.place, fmt::format("the environment variable {} is not set", name),
                   "export it before the run");
    }
    const std::string_view value = found != nullptr ? found : "";
    text.replace(at, end + 1 - at, value);
    at += value.size();
  }
}

// "farm.sinks.disk." of "farm.sinks.disk.sink.directory", and empty for a shorter key.
std::string_view ComponentOf(std::string_view key) {
  size_t end = 0;
  for (int part = 0; part < 3; ++part) {
    end = key.find('.', end) + 1;
    if (end == 0) break;
  }
  return key.substr(0, end);
}

}  // namespace

struct Properties::File {
  struct Entry {
    ConfigNode written;
    std::optional<ConfigNode> value;  // Once it has been asked for. Another agent's variables need not be set.
  };

  const ConfigNode& Read(Entry& entry) const {
    if (entry.value) return *entry.value;
    entry.value = entry.written;
    Substitute(*entry.value, "${env:", problems);
    if (bare_variables) Substitute(*entry.value, "${", problems);
    return *entry.value;
  }

  Problems& problems;
  bool bare_variables;
  std::map<std::string, Entry> entries;
  std::set<std::string> asked;
};

Properties Properties::Parse(const ConfigFile& file, bool bare_variables, Problems& problems) {
  Properties all;
  all.place_ = {std::make_shared<const ConfigFile>(file), 1, 1};
  all.file_ = std::make_shared<File>(File{problems, bare_variables});
  for (const ConfigNode& entry : ParseJavaProperties(all.place_.file, problems))
    all.file_->entries[entry.key] = {entry};
  return all;
}

Problems& Properties::problems() const { return file_->problems; }

Properties Properties::Below(std::string_view prefix) const {
  Properties below = *this;
  below.prefix_.append(prefix).append(".");
  return below;
}

Properties Properties::Of(const ConfigNode& name) const {
  Properties below = Below(name.text);
  below.place_ = name.place;
  return below;
}

const ConfigNode* Properties::Find(std::string_view key, bool may_be_blank) const {
  const auto entry = file_->entries.find(*file_->asked.insert(prefix_ + std::string(key)).first);
  if (entry == file_->entries.end()) return nullptr;
  const ConfigNode& value = file_->Read(entry->second);
  return value.text.empty() && !may_be_blank ? nullptr : &value;
}

std::vector<ConfigNode> Properties::Names(std::string_view key) const {
  std::vector<ConfigNode> names;
  const ConfigNode* list = Find(key);
  if (list == nullptr) return names;
  const std::string text = ReplaceAll(list->text, "\t", " ");
  for (const std::string_view name : Split(text, ' ')) {
    if (name.empty() || std::ranges::find(names, name, &ConfigNode::text) != names.end()) continue;
    const Place place = list->PlaceOf(name.data() - text.data());
    if (name.starts_with('#') || name.find(',') != std::string_view::npos) {
      problems().Add(place, Quoted(name) + " is not a name", "put blanks between names, and a comment on its own line");
      break;
    }
    names.push_back(ConfigNode::Scalar(std::string(name), place));
  }
  return names;
}

std::vector<ConfigNode> Properties::Entries() const {
  std::vector<ConfigNode> below;
  auto& entries = file_->entries;
  for (auto entry = entries.lower_bound(prefix_); entry != entries.end() && entry->first.starts_with(prefix_);
       ++entry) {
    below.push_back(file_->Read(entry->second));
    below.back().key.erase(0, prefix_.size());
  }
  return below;
}

std::vector<std::string> Properties::Agents() const {
  std::vector<std::string> agents;
  for (const auto& [key, entry] : file_->entries) {
    const std::string agent = key.substr(0, key.find('.'));
    if (key == agent + ".sources") agents.push_back(agent);
  }
  return agents;
}

Settings Properties::Read(const Spec& spec) const {
  ConfigNode given = ConfigNode::Map(place_);
  for (const Option& option : spec.options) {
    const ConfigNode* value = Find(option.name);
    if (value == nullptr) continue;
    ConfigNode& added = given.Add(std::string(option.name), *value).children.back();
    if (option.type == OptionType::kBoolean) added.text = IsTrue(*value, problems()) ? "true" : "false";
  }
  return {spec, std::move(given), problems()};
}

std::string Properties::Type(std::string_view kind, const std::vector<std::string_view>& built,
                             std::string_view fallback) const {
  const ConfigNode* given = Find("type");
  if (given == nullptr && !fallback.empty()) return std::string(fallback);
  if (given == nullptr) {
    problems().Add(place_, fmt::format("this {} has no type", kind), fmt::format("add {}type", prefix_));
  } else {
    const auto is_given = [&](std::string_view type) { return EqualsIgnoringCase(type, AliasOf(given->text)); };
    if (const auto type = std::ranges::find_if(built, is_given); type != built.end()) return std::string(*type);
    problems().Add(given->place, fmt::format("the {} type {} is not supported", kind, Printable(given->text)),
                   SuggestName(given->text, built));
  }
  Entries();  // They need no warnings of their own.
  return {};
}

void Properties::RefuseAny(const std::vector<std::string_view>& keys, std::string_view hint) const {
  for (const std::string_view key : keys) {
    if (const ConfigNode* given = Find(key)) {
      problems().Add(given->key_place, fmt::format("{} is not supported", key), hint);
    }
  }
}

void Properties::AddNativeOptions(ConfigNode& options, const std::vector<std::string_view>& allowed) const {
  for (const ConfigNode& entry : Below("millrace").Entries()) {
    if (!allowed.empty() && std::ranges::find(allowed, entry.key) == allowed.end()) {
      problems().Add(entry.key_place, fmt::format("there is no option {} here", Quoted(entry.key)),
                     SuggestName(entry.key, allowed));
      continue;
    }
    std::erase_if(options.children, [&](const ConfigNode& option) { return option.key == entry.key; });
    options.Add(entry.key, entry);
  }
}

void Properties::ReportUnread() const {
  std::set<std::string> other_agents;
  for (const std::string& agent : Agents()) {
    if (!file_->asked.contains(agent + ".sources")) other_agents.insert(agent);
  }
  std::map<std::string_view, std::vector<std::string_view>> known;  // The properties of each component.
  for (const std::string_view key : file_->asked) {
    known[ComponentOf(key)].push_back(key.substr(ComponentOf(key).size()));
  }

  std::set<std::string_view> unlisted;
  for (const auto& [key, entry] : file_->entries) {
    if (entry.value || other_agents.contains(key.substr(0, key.find('.')))) continue;
    const std::string_view component = ComponentOf(key);
    if (const auto names = known.find(component); names != known.end()) {
      const auto meant = ClosestMatch(key.substr(component.size()), names->second);
      WarnAt(entry.written.key_place, fmt::format("{} is unknown and has no effect{}", key,
                                                  meant ? fmt::format("; did you mean {}?", *meant) : ""));
    } else if (unlisted.insert(component).second) {
      WarnAt(entry.written.key_place, fmt::format("{}* is not in the agent's lists, and has no effect", component));
    }
  }
}

Duration TimeOf(const Settings& settings, std::string_view name, Duration unit) {
  constexpr Duration kForever = std::chrono::years(100);  // Can still be added to a clock.
  return std::min(settings.Integer(name), kForever / unit) * unit;
}

// To Java "yes" is false, which is hardly what was meant.
bool IsTrue(const ConfigNode& flag, Problems& problems) {
  if (!EqualsIgnoringCase(flag.text, "true") && !EqualsIgnoringCase(flag.text, "false")) {
    problems.Add(flag.place, fmt::format("{} cannot be {}", flag.key, Quoted(flag.text)), "true or false");
  }
  return EqualsIgnoringCase(flag.text, "true");
}

}  // namespace millrace::flume
