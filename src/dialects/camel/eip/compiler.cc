#include "dialects/camel/eip/compiler.h"

#include <fmt/core.h>

#include "base/names.h"
#include "base/units.h"
#include "config/report.h"
#include "dialects/camel/language/simple.h"

namespace millrace::camel {
namespace {

using enum OptionType;
using NodeType = ConfigNode::Type;

constexpr std::string_view kStrategyPackage = "org.apache.camel.processor.aggregate.";
constexpr std::string_view kStrategies[] = {"UseOriginalAggregationStrategy", "UseLatestAggregationStrategy",
                                            "StringAggregationStrategy",
                                            "GroupedBodyAggregationStrategy"};  // As in Strategy::Kind.

// Of an item of a list: its one entry, or the item itself if it is a bare name.
std::optional<ConfigNode> EntryOf(const ConfigNode& item, Problems& problems) {
  if (item.type == NodeType::kScalar) return ConfigNode{.place = item.place, .key = item.text, .key_place = item.place};
  if (item.type != NodeType::kMap || item.children.empty()) {
    problems.Add(item.place, "this is not a step", "write one as in \"- to: direct:out\"");
    return std::nullopt;
  }
  if (item.children.size() > 1) {
    problems.Add(item.children[1].key_place,
                 fmt::format("{} stands beside {}", Quoted(item.children[1].key), item.children[0].key),
                 "indent it further if it is an option, or put a dash before it if it is the next step");
  }
  return item.children[0];
}

Strategy StrategyOfClass(const ConfigNode& type, Problems& problems) {
  const std::string name = ReplaceAll(ReplaceAll(type.text, "#class:", ""), kStrategyPackage, "");
  const auto* found = std::ranges::find(kStrategies, name);
  if (found != std::end(kStrategies)) return {static_cast<Strategy::Kind>(found - kStrategies)};
  problems.Add(type.place, fmt::format("the class {} needs a JVM", name),
               SuggestName(name, {std::begin(kStrategies), std::end(kStrategies)}));
  return {};
}

}  // namespace

Steps Clause::Body() const { return compiler.CompileSteps(settings.Node("steps")); }

Predicate Clause::ConditionUnder(std::string_view option) const {
  return settings.Has(option) ? CompilePredicate(settings.Node(option), settings.problems()) : nullptr;
}

Formula Clause::Simple(std::string_view option) const {
  Formula formula;
  Reporting(settings.Node(option).place, settings.problems(), [&] {
    if (settings.Has(option)) formula = CompileSimple(settings.Text(option));
  });
  return formula;
}

std::optional<Duration> Clause::Milliseconds(std::string_view option) const {
  const std::string text = settings.Text(option);
  if (text.empty()) return std::nullopt;
  const std::optional<Duration> duration = ParseDuration(ParseInteger(text) ? text + "ms" : text);
  if (!duration) settings.Refuse(option, fmt::format("{} cannot be {}", option, Quoted(text)), "milliseconds, or 5s");
  return duration;
}

const std::vector<Eip>& Eips() {
  static const std::vector<Eip> eips = [] {
    std::vector<Eip> all = MessageEips();
    for (const auto& family : {ControlEips(), RoutingEips()}) all.insert(all.end(), family.begin(), family.end());
    return all;
  }();
  return eips;
}

void Compiler::Compile(const ConfigNode& document) {
  if (document.type != NodeType::kList) {
    return problems_.Add(document.place, "a route file is a list", "start it with \"- route:\" or \"- from:\"");
  }
  std::vector<ConfigNode> entries;
  for (const ConfigNode& item : document.children) {
    if (std::optional<ConfigNode> entry = EntryOf(item, problems_)) entries.push_back(std::move(*entry));
  }
  for (const ConfigNode& entry : entries) {
    if (entry.key != "beans") continue;
    for (const ConfigNode& bean : entry.children) AddBean(bean);
  }
  for (const ConfigNode& entry : entries) {
    if (entry.key == "route") {
      CompileRoute(entry);
    } else if (entry.key == "from") {
      CompileRoute(ConfigNode::Map(entry.place).Add("from", entry));
    } else if (entry.key == "onException") {
      program_.handlers.push_back(CompileOnException(entry, *this));
    } else if (entry.key != "beans") {
      problems_.Add(entry.key_place, Quoted(entry.key) + " is not supported at the top of a route file",
                    SuggestName(entry.key, {"route", "from", "onException", "beans"}));
    }
  }
  program_.handlers.insert(program_.handlers.begin(), own_handlers_.begin(), own_handlers_.end());
  if (!has_route_ && problems_.empty()) problems_.Add(document.place, "there is no route", "add one from direct:in");
}

void Compiler::AddBean(const ConfigNode& node) {
  static const Spec spec{
      "bean", "", {{"name", kText}, {"id", kText}, {"type", kText}, {"class", kText}, {"properties", kMap}}};
  static const Spec joining{"this bean", "", {{"delimiter", kText}}};
  static const Spec plain{"this bean"};
  const Settings bean(spec, node, problems_);
  Strategy strategy = StrategyOfClass(bean.Node(bean.Has("class") ? "class" : "type"), problems_);
  const bool joins = strategy.kind == Strategy::Kind::kText;
  const Settings properties(joins ? joining : plain, bean.Node("properties"), problems_);
  if (joins) strategy.delimiter = properties.Text("delimiter");
  beans_[bean.Text(bean.Has("id") ? "id" : "name")] = std::move(strategy);
}

Strategy Compiler::StrategyNamed(const ConfigNode& name) {
  if (name.text.starts_with("#class:")) return StrategyOfClass(name, problems_);
  const std::string bean = ReplaceAll(ReplaceAll(name.text, "#bean:", ""), "#", "");
  if (const auto found = beans_.find(bean); found != beans_.end()) return found->second;
  problems_.Add(name.place, "there is no bean " + Quoted(bean),
                fmt::format("declare it under beans, or write #class:{}{}", kStrategyPackage, kStrategies[2]));
  return {};
}

void Compiler::CompileRoute(const ConfigNode& route) {
  static const Eip whole{{"route",
                          "",
                          {{"from", kAny, "{uri: direct:in}", "", true},
                           {"steps", kList},
                           {"group", kText},
                           {"autoStartup", kBoolean, "", "true"},
                           {"streamCache", kBoolean},
                           {"streamCaching", kBoolean}}}};
  static const Eip start{
      {"from", "", {{"uri", kText, "direct:in", "", true}, {"parameters", kMap}, {"steps", kList}}, "uri"}};
  const Clause clause = Read(whole, route);
  if (!clause.settings.Boolean("autoStartup")) clause.settings.Refuse("autoStartup", "nothing else would start it");
  if (!clause.settings.Has("from")) return;
  const Clause from = Read(start, *route.Find("from"));
  const std::string uri = UriOf(from.settings);
  if (DirectName(uri) != "in" || std::exchange(has_route_, true)) {
    from.settings.Refuse("uri", "a file holds one route, which is from direct:in",
                         "every other direct: name is a relationship, so put these steps where they are called");
  }
  const ConfigNode* id = route.Find("id");
  program_.id = id != nullptr ? id->text : "route1";
  program_.steps = from.Body();
  for (Statement& step : clause.Body()) program_.steps.push_back(std::move(step));
}

Steps Compiler::CompileSteps(const ConfigNode& list) {
  Steps steps;
  for (const ConfigNode& item : list.children) {
    const std::optional<ConfigNode> entry = EntryOf(item, problems_);
    if (!entry) continue;
    const auto eip = std::ranges::find(Eips(), entry->key, [](const Eip& known) { return known.spec.name; });
    if (eip != Eips().end()) {
      steps.push_back(
          {eip->compile(Read(*eip, *entry)), fmt::format("{}({})", entry->key, FileAndLine(entry->key_place))});
    } else if (entry->key == "onException") {
      own_handlers_.push_back(CompileOnException(*entry, *this));
    } else if (IsOneOf(entry->key, {"bean", "process", "script"})) {
      problems_.Add(entry->key_place, fmt::format("the step {} needs a JVM", entry->key));
    } else {
      std::vector<std::string_view> names;
      for (const Eip& known : Eips()) names.push_back(known.spec.name);
      problems_.Add(entry->key_place, fmt::format("the step {} is not supported here", Quoted(entry->key)),
                    SuggestName(entry->key, names));
    }
  }
  return steps;
}

Clause Compiler::Read(const Eip& eip, const ConfigNode& node) {
  ConfigNode options = eip.has_expression ? WithoutExpression(node) : node;
  std::erase_if(options.children,
                [](const ConfigNode& entry) { return IsOneOf(entry.key, {"id", "description", "disabled"}); });
  return {node, Settings(eip.spec, std::move(options), problems_), *this};
}

std::string UriOf(const Settings& settings) {
  std::string uri = settings.Text("uri");
  std::string query;
  for (const ConfigNode& parameter : settings.Node("parameters").children) {
    if (parameter.key == "name" || parameter.key == "loggerName") {
      uri += (uri.ends_with(':') ? "" : ":") + parameter.text;
    } else {
      query += fmt::format("&{}={}", parameter.key, parameter.text);
    }
  }
  if (!query.empty() && uri.find('?') == std::string::npos) query[0] = '?';
  return uri + query;
}

std::optional<std::string_view> DirectName(std::string_view uri) {
  if (!uri.starts_with("direct:")) return std::nullopt;
  uri.remove_prefix(std::string_view(uri.starts_with("direct://") ? "direct://" : "direct:").size());
  return uri.substr(0, uri.find('?'));
}

}  // namespace millrace::camel
