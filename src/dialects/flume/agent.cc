#include "dialects/flume/agent.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "dialects/flume/channels.h"
#include "dialects/flume/interceptors.h"
#include "dialects/flume/routing.h"
#include "dialects/flume/source.h"
#include "sinks/reject_folder.h"
#include "storage/path.h"

namespace millrace {
namespace flume {
namespace {

constexpr std::string_view kVfsSource = "org.keedio.flume.source.vfs.source.SourceVFS";

// Empty after a mistake.
std::string ChooseAgent(const Properties& file, const std::string& wanted) {
  const std::vector<std::string> agents = file.Agents();
  const std::vector<std::string_view> names(agents.begin(), agents.end());
  if (agents.empty()) {
    if (file.problems().empty()) {
      file.problems().Add(file.place(), "no agent lists its sources", "add AGENT.sources = NAME");
    }
  } else if (wanted.empty()) {
    if (agents.size() == 1) return agents[0];
    file.problems().Add(file.place(), "the file has several agents", "add --agent and one of " + Join(names, ", "));
  } else if (std::ranges::find(agents, wanted) != agents.end()) {
    return wanted;
  } else {
    file.problems().Add(file.place(), "the file has no agent " + Quoted(wanted), SuggestName(wanted, names));
  }
  return {};
}

// The journal, the interceptors and the selector in a line, and then a branch for each channel.
void AddNodes(const Properties& source, const std::shared_ptr<Journal>& journal, const Channels& channels, Flow& flow) {
  const auto append = [&](std::string name, StepPlan plan) {
    flow.nodes.back().branches = {{flow.nodes.size()}};
    return flow.Add(std::move(name), std::move(plan));
  };
  flow.entry = {flow.Add("the source", PlanJournalStep(journal))};
  Interceptors interceptors = ReadInterceptors(source);
  for (auto& [name, plan] : interceptors.steps) append("interceptor " + name, std::move(plan));

  const std::vector<ConfigNode> names = source.Names("channels");
  if (names.empty()) {
    source.problems().Add(source.place(), "this source has no channels", "add the property channels, in the plural");
  }
  const NodeId selector = append("the selector", PlanSelector(source, names, interceptors.headers));
  std::vector<Links> branches;
  branches.reserve(names.size());
  for (const ConfigNode& name : names) branches.push_back(channels.AddTo(flow, name, interceptors.headers));
  flow.nodes[selector].branches = std::move(branches);
}

FlumeAgent Translate(const Properties& agent, const std::string& agent_name, Locator& locator, const Stop& stop) {
  const std::vector<ConfigNode> names = agent.Names("sources");
  if (names.empty()) agent.problems().Add(agent.Find("sources", true)->key_place, "the agent has no sources");
  const Channels channels(agent, locator, stop);

  FlumeAgent loaded;
  std::vector<std::shared_ptr<Journal>> journals;
  for (const ConfigNode& name : names) {
    const Properties source = agent.Below("sources").Of(name);
    if (source.Type("source", {kVfsSource}).empty()) continue;
    Flow flow{.name = agent_name + "." + name.text};
    constexpr size_t kLongestName = 200;
    if (flow.name.size() > kLongestName || !IsPlainName(flow.name)) {
      agent.problems().Add(
          name.place,
          fmt::format("a source and its agent need names without a slash, of up to {} bytes together", kLongestName));
    }
    KeepRejectsIn(locator.Local("rejects") / flow.name, /*numbered=*/false, flow);
    journals.push_back(std::make_shared<Journal>(name.text));
    AddNodes(source, journals.back(), channels, flow);
    const std::string state_folder = ReadSource(source, name.text, journals.back(), locator, flow);
    if (!state_folder.empty()) loaded.state_folders[flow.name] = state_folder;
    loaded.flows.push_back(std::move(flow));
  }
  loaded.metrics = [journals] {
    std::vector<Value::Member> groups;
    groups.reserve(journals.size());
    for (const auto& journal : journals) groups.push_back(journal->Metrics());
    return Value::Object(std::move(groups));
  };
  return loaded;
}

}  // namespace
}  // namespace flume

bool IsFlumeConfig(const ConfigFile& file) {
  if (EqualsIgnoringCase(ExtensionOf(file.name), ".properties")) return true;
  return std::ranges::any_of(Split(file.text, '\n'), [](std::string_view line) {
    const std::string_view key = line.substr(0, line.find_first_of("=: \t", line.find_first_not_of(" \t")));
    return key.ends_with(".sources") && std::ranges::count(key, '.') == 1 && key.find('#') == std::string_view::npos &&
           Trim(line.substr(key.size())).starts_with('=');
  });
}

FlumeAgent LoadFlumeAgent(const ConfigFile& file, const FlumeOptions& options, Locator& locator, const Stop& stop,
                          Problems& problems) {
  const auto all = flume::Properties::Parse(file, options.bare_variables, problems);
  const std::string name = flume::ChooseAgent(all, options.agent);
  if (name.empty()) return {};
  FlumeAgent agent = flume::Translate(all.Below(name), name, locator, stop);
  all.ReportUnread();
  return agent;
}

}  // namespace millrace
