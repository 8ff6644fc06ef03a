#include "dialects/flume/channels.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/report.h"
#include "dialects/flume/routing.h"
#include "dialects/flume/sink_group.h"

namespace millrace::flume {
namespace {

using enum OptionType;

void ReadChannel(const Properties& channel) {
  const std::string type = channel.Type("channel", {"memory", "file", "spillablememory"});
  if (type.empty()) return;
  // Here the events that wait in the spool are not encrypted, which someone who asked for that must know.
  channel.RefuseAny({"encryption.activeKey"}, "remove it, and keep the state on an encrypted disk");
  channel.Entries();
}

struct Processor {
  bool fails_over = false;
  Duration longest_rest{};
};

// Also sorts the members by priority.
Processor ReadProcessor(const Properties& processor, std::vector<ConfigNode>& members) {
  static const Spec failover{.name = "failover",
                             .options = {{"maxpenalty", kInteger, "The longest rest, in milliseconds.", "30000"}}};
  static const Spec load_balance{
      .name = "load_balance",
      .options = {
          {.name = "selector", .type = kChoice, .help = "Both take turns.", .choices = {"round_robin", "random"}},
          {"backoff", kBoolean, "No effect: a sink that fails always rests."},
          {"selector.maxTimeOut", kInteger, "The longest rest, in milliseconds.", "30000"}}};
  constexpr std::chrono::milliseconds kUnit(1);
  const std::string type = processor.Type("sink processor", {"default", "failover", "load_balance"}, "default");
  if (type == "default" && members.size() > 1) {
    processor.problems().Add(processor.place(), "a group of several sinks needs a processor.type",
                             "failover or load_balance");
  }
  if (type != "failover") return {false, TimeOf(processor.Read(load_balance), "selector.maxTimeOut", kUnit)};

  std::map<std::string, int64_t> priorities;
  for (const ConfigNode& member : members) {
    const ConfigNode* given = processor.Below("priority").Find(member.text);
    const std::optional<int64_t> priority = given != nullptr ? ParseInteger(given->text) : INT64_MIN;
    if (!priority) processor.problems().Add(given->place, "a priority is a whole number");
    priorities[member.text] = priority.value_or(0);
  }
  std::ranges::stable_sort(members, std::greater(), [&](const ConfigNode& member) { return priorities[member.text]; });
  return {true, TimeOf(processor.Read(failover), "maxpenalty", kUnit)};
}

}  // namespace

Channels::Channels(const Properties& agent, Locator& locator, const Stop& stop)
    : agent_(agent), locator_(locator), stop_(stop), names_(agent.Names("channels")) {
  for (const ConfigNode& name : names_) ReadChannel(agent.Below("channels").Of(name));
  std::vector<ConfigNode> ungrouped = agent.Names("sinks");
  for (const ConfigNode& name : agent.Names("sinkgroups")) ReadGroup(name, ungrouped);
  for (const ConfigNode& name : ungrouped) takers_.push_back(ReadSinkNamed(name, false));
}

void Channels::ReadGroup(const ConfigNode& name, std::vector<ConfigNode>& ungrouped) {
  const Properties group = agent_.Below("sinkgroups").Of(name);
  std::vector<ConfigNode> members;
  for (const ConfigNode& member : group.Names("sinks")) {
    const auto index = FindListed(member, ungrouped, "the agent's sinks that have no group yet", agent_.problems());
    if (!index) continue;
    members.push_back(ungrouped[*index]);
    ungrouped.erase(ungrouped.begin() + static_cast<ptrdiff_t>(*index));
  }
  const Processor processor = ReadProcessor(group.Below("processor"), members);

  // Kafka decides the commits of a flow, so the flow cannot go on without it.
  const bool has_kafka = std::ranges::any_of(
      members, [&](const ConfigNode& member) { return SinkType(agent_.Below("sinks").Of(member)) == "kafka"; });
  if (has_kafka && members.size() > 1) {
    WarnAt(name.place,
           fmt::format("{} has a Kafka sink, so none of its sinks stands in for another: while one is down, "
                       "its sources wait",
                       name.text));
  }

  std::map<std::string, Taker> by_channel;
  for (const ConfigNode& member : members) {
    Taker sink = ReadSinkNamed(member, members.size() > 1 && !has_kafka);
    const auto [taker, is_first] = by_channel.try_emplace(sink.channel, sink);
    if (is_first) continue;
    if (!has_kafka) {
      taker->second.name = name.text + " on " + sink.channel;
      taker->second.sinks.push_back(sink.sinks[0]);
      taker->second.balances = !processor.fails_over;
      taker->second.longest_rest = processor.longest_rest;
    } else if (!processor.fails_over) {
      takers_.push_back(std::move(sink));
    }
  }
  for (auto& [channel, taker] : by_channel) takers_.push_back(std::move(taker));
}

Channels::Taker Channels::ReadSinkNamed(const ConfigNode& name, bool has_stand_in) const {
  const Properties sink = agent_.Below("sinks").Of(name);
  const ConfigNode* channel = sink.Find("channel");
  if (channel == nullptr) {
    agent_.problems().Add(name.place, fmt::format("the sink {} has no channel", name.text),
                          "add the property channel; only a source has channels");
  } else {
    FindListed(*channel, names_, "the agent's channels", agent_.problems());
  }
  SinkContext context{{.locator = locator_, .stop = stop_, .name = name.text, .follows = true}, has_stand_in};
  return {name.text, channel != nullptr ? channel->text : "", {{name.text, ReadSink(sink, context)}}};
}

Links Channels::AddTo(Flow& flow, const ConfigNode& channel, const HeaderRecipe& headers) const {
  if (!FindListed(channel, names_, "the agent's channels", agent_.problems())) return {};
  std::vector<const Taker*> takers;
  for (const Taker& taker : takers_) {
    if (taker.channel == channel.text) takers.push_back(&taker);
  }
  if (takers.empty()) {
    agent_.problems().Add(channel.place, fmt::format("no sink takes from the channel {}", channel.text),
                          "give it one; the type null discards events");
    return {};
  }
  if (takers.size() == 1) return {AddTaker(flow, *takers[0], headers)};
  const NodeId sharing = flow.Add("channel " + channel.text, PlanSharing(takers.size()));
  std::vector<Links> branches;
  branches.reserve(takers.size());
  for (const Taker* taker : takers) branches.push_back({AddTaker(flow, *taker, headers)});
  flow.nodes[sharing].branches = std::move(branches);
  return {sharing};
}

NodeId Channels::AddTaker(Flow& flow, const Taker& taker, const HeaderRecipe& headers) {
  if (taker.sinks.size() > 1) {
    SinkGroup group{.balances = taker.balances, .longest_rest = taker.longest_rest};
    for (const auto& [name, make] : taker.sinks) group.members.push_back({name, make(headers).plan});
    return flow.Add(taker.name, PlanSinkGroup(std::move(group)));
  }
  SinkParts parts = taker.sinks[0].second(headers);
  if (!parts.prelude) return flow.Add(taker.name, std::move(parts.plan));
  const NodeId prelude = flow.Add("messages for " + taker.name, std::move(*parts.prelude));
  const NodeId sink = flow.Add(taker.name, std::move(parts.plan));
  flow.nodes[prelude].branches = {{sink}};
  return prelude;
}

}  // namespace millrace::flume
