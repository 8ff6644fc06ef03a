#include "engine/authority.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/log.h"
#include "base/system.h"

namespace millrace {
namespace {

constexpr const char* kSlot = "authority";
constexpr const char* kOfflineChangeSlot = "changed offline";

const TargetPlan* TargetOf(const Node& node) {
  const auto* sink = std::get_if<SinkPlan>(&node.plan);
  return sink != nullptr && sink->target ? &*sink->target : nullptr;
}

std::vector<std::vector<NodeId>> SinksByServer(const Flow& flow) {
  std::vector<std::vector<NodeId>> groups;
  for (NodeId id = 0; id < flow.nodes.size(); ++id) {
    const TargetPlan* target = TargetOf(flow.nodes[id]);
    if (target == nullptr) continue;
    const auto server_of = [&](const std::vector<NodeId>& group) { return TargetOf(flow.nodes[group[0]])->server; };
    const auto group = std::ranges::find(groups, target->server, server_of);
    (group == groups.end() ? groups.emplace_back() : *group).push_back(id);
  }
  return groups;
}

}  // namespace

Authority::Authority(const Run& run) : run_(run), store_(*run.store) {
  for (const std::vector<NodeId>& sinks : SinksByServer(run.flow)) {
    const bool is_first = channels_.empty();
    if (is_first) key_ = Key();
    // Two URLs can lead to one server, so each destination has a key of its own.
    const std::string key = is_first ? key_ : key_ + "-" + Hex(Checksum(run.flow.nodes[sinks[0]].name));
    const uint64_t known = is_first ? store_.Slot(kSlot)["sequence"].uint64() : INT64_MAX;
    Channel& channel = *channels_.emplace_back(std::make_unique<Channel>(run, sinks, key, known));
    for (const NodeId sink : sinks) channel_of_[sink] = &channel;
    is_first ? CatchUp(channel) : channel.Recover(store_.Slot(channel.slot()));
    sequence_ = std::max(sequence_, channel.history.last);
  }
}

// A flow that has lost its state must come to the same key, and one that has been moved must keep it.
std::string Authority::Key() const {
  if (const Lane* lane = store_.lane()) return fmt::format("{}-{}", store_.Token(), lane->number());
  if (const Value saved = store_.Slot(kSlot); !saved.is_null()) return saved["key"].text();
  const Location& source = run_.flow.source.folders.at(0);
  std::string identity =
      fmt::format("{}\n{}\n{}", run_.flow.name, source.storage->is_local() ? HostName() : "", source.Uri());
  for (const Node& node : run_.flow.nodes) {
    if (const TargetPlan* target = TargetOf(node)) identity += "\n" + target->name;
  }
  return Hex(Checksum(identity));
}

void Authority::CatchUp(Channel& channel) {
  const uint64_t known = store_.Slot(kSlot)["sequence"].uint64();
  const Destination::History& history = channel.history;
  if (history.last > 0 && history.last < known) throw BehindTheState(channel.server(), history.last, known);
  if (known == 0 && history.last > 1) {
    LogWarning("{} has lost its state, which is rebuilt from {}; to load its files again, use millrace forget",
               run_.flow.name, channel.server());
  }
  for (const CommitRecord& record : history.records) {
    Unpacker in(record.bytes);
    RequireKnownFormat(static_cast<int64_t>(in.Number()), "the flow's progress in " + channel.server());
    const uint64_t follows = in.Number();  // 0 if it starts with a snapshot.
    if (follows > store_.Slot(kSlot)["sequence"].uint64()) {
      throw Error(Fault::kCorrupt, fmt::format("{} has commits that the flow's state has lost", channel.server()),
                  "the state was restored from an older backup; restore the latest, or that of the same moment");
    }
    while (!in.empty()) store_.Apply(Commit::Unpack(in));
  }
  channel.history.records = {};

  const Value saved = store_.Slot(kSlot);
  sequence_ = saved["sequence"].uint64();
  const bool needs_snapshot = history.last == 0 || store_.Slot(kOfflineChangeSlot).boolean();
  allowance_ = needs_snapshot ? 0 : saved["allowance"].uint64();
}

void Authority::BeginFile() {
  for (const auto& channel : channels_) channel->BeginFile();
}

void Authority::Withdraw() {
  for (const auto& channel : channels_) channel->Withdraw();
}

void Authority::Decide(Commit commit) {
  const std::lock_guard lock(mutex_);
  const bool has_news = !commit.empty() || !unrecorded_.packed.empty();
  if (channels_.empty() || (!has_news && std::ranges::none_of(channels_, &Channel::has_rows))) {
    if (has_news) store_.Apply(commit);
    return;
  }
  std::vector<std::pair<Channel*, Value>> followers;
  for (const auto& channel : std::span(channels_).subspan(1)) {
    if (!channel->has_rows()) continue;
    followers.emplace_back(channel.get(), channel->Prepare(sequence_ + 1));
    commit.slots.emplace_back(channel->slot(), followers.back().second);
  }
  Decide(*channels_[0], commit);
  store_.Apply(commit);
  for (const auto& [channel, receipt] : followers) channel->Publish(receipt);
}

void Authority::Decide(Channel& channel, Commit& commit) {
  const bool keeps_history = store_.lane() == nullptr;
  const bool snapshot = keeps_history && allowance_ == 0;
  Packer record;
  record.Number(kStateFormat).Number(snapshot ? 0 : store_.Slot(kSlot)["sequence"].uint64());
  if (snapshot) {
    constexpr uint64_t kLeastAllowance = 1 << 20;
    store_.Snapshot().PackInto(record);
    allowance_ = kLeastAllowance + 2 * record.packed.size();
    commit.slots.emplace_back(kOfflineChangeSlot, false);
  } else {
    record.packed += unrecorded_.packed;
  }
  unrecorded_ = {};
  commit.PackInto(record);
  allowance_ -= std::min<uint64_t>(allowance_, snapshot ? 0 : record.packed.size());

  const Commit progress{
      .slots = {{kSlot, Value::Object({{"key", key_}, {"sequence", ++sequence_}, {"allowance", allowance_}})}}};
  progress.PackInto(record);
  commit.slots.push_back(progress.slots[0]);
  channel.Commit({sequence_, std::move(record.packed)}, snapshot || !keeps_history);
}

void Authority::Apply(const Commit& commit) {
  const std::lock_guard lock(mutex_);
  store_.Apply(commit);
  if (has_destinations() && store_.lane() == nullptr) commit.PackInto(unrecorded_);
}

void Authority::NoteOfflineChange(Commit& commit) { commit.slots.emplace_back(kOfflineChangeSlot, true); }

}  // namespace millrace
