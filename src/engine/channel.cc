#include "engine/channel.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/log.h"
#include "engine/scratch.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

const SinkPlan& PlanOf(const Flow& flow, NodeId sink) { return std::get<SinkPlan>(flow.nodes[sink].plan); }

}  // namespace

class Channel::TargetSink final : public Sink {
 public:
  TargetSink(Channel& channel, NodeId node)
      : channel_(channel),
        name_(channel.run_.flow.nodes[node].name),
        withdraws_(PlanOf(channel.run_.flow, node).withdraws) {}

  std::unique_ptr<Encoder> MakeEncoder() override { return channel_.targets_.at(name_)->MakeEncoder(); }

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    if (packet.encoded.ends.empty()) return;
    std::vector<Target::Refusal> refusals = channel_.Load(name_, withdraws_, packet);
    if (refusals.empty()) return;
    std::vector<Row> encoded;
    for (const Row row : packet.batch->selection()) {
      if (!std::ranges::binary_search(packet.refused, row, {}, &RowError::row)) encoded.push_back(row);
    }
    for (Target::Refusal& refusal : refusals)
      packet.refused.push_back({encoded[refusal.index], std::move(refusal.reason)});
    std::ranges::sort(packet.refused, {}, &RowError::row);
  }

 private:
  Channel& channel_;
  const std::string& name_;
  bool withdraws_;
};

Channel::Channel(const Run& run, const std::vector<NodeId>& sinks, const std::string& key, uint64_t known)
    : run_(run),
      server_(PlanOf(run.flow, sinks[0]).target->server),
      slot_("redo " + run.flow.nodes[sinks[0]].name),
      destination_(PlanOf(run.flow, sinks[0]).target->connect()) {
  const Lane* lane = run.store->lane();
  history = destination_->TakeOver(key, lane != nullptr ? lane->epoch() : 0, known);
  for (const NodeId sink : sinks)
    targets_[run.flow.nodes[sink].name] = PlanOf(run.flow, sink).target->make(*destination_);
}

std::unique_ptr<Sink> Channel::MakeSink(NodeId node) { return std::make_unique<TargetSink>(*this, node); }

std::vector<Target::Refusal> Channel::Load(const std::string& sink, bool withdraws, const Packet& packet) {
  if (!log_ && !log_prefix_.empty()) log_.emplace(run_.options.spool / NewScratchName(log_prefix_, run_.store->lane()));
  if (withdraws && run_.flow.whole_files && !std::exchange(marked_, true)) {
    destination_->Mark();
    if (log_) log_->Mark();
  }
  has_rows_ = true;
  std::vector<Target::Refusal> refused = targets_.at(sink)->Load(packet.columns, packet.encoded);
  if (log_) log_->Load(sink, packet.columns, packet.encoded, refused);
  return refused;
}

void Channel::Withdraw() {
  if (!std::exchange(marked_, false)) return;
  destination_->RollBackToMark();
  if (log_) log_->RollBackToMark();
}

void Channel::Commit(const CommitRecord& record, bool replaces) {
  destination_->Commit(record, replaces);
  has_rows_ = marked_ = false;
}

// In a cluster it has to be a folder that every node can reach.
Location Channel::LogFolder() const {
  return run_.store->lane() != nullptr ? run_.flow.reject_folders.at(0) : run_.options.spool;
}

void Channel::Recover(const Value& receipt) {
  log_prefix_ = ScratchPrefix(Hex(Checksum(run_.store->Token() + slot_)), run_.store->lane());
  const uint64_t sequence = receipt["sequence"].uint64();
  if (history.last < sequence) {
    const Location log = LogFolder() / receipt["log"].text();
    if (log.storage->Stat(log.path)) {
      RedoLog::Replay(log, *destination_, [&](std::string_view sink) -> Target& {
        if (const auto found = targets_.find(sink); found != targets_.end()) return *found->second;
        throw ChangedAfterACrash(fmt::format("the sink {}", sink));
      });
      Commit({sequence, ""}, true);
    } else if (history.last > 0) {
      throw BehindTheState(server_, history.last, sequence);
    }
  }
  RemoveLeftovers(LogFolder(), log_prefix_, run_.store->lane());
  RemoveLeftovers(run_.options.spool, log_prefix_, run_.store->lane());
}

Value Channel::Prepare(uint64_t sequence) {
  destination_->Settle();
  const Location log = std::exchange(log_, std::nullopt)->Close();
  const std::string name(NameOf(log.path));
  if (const Location folder = LogFolder(); run_.store->lane() != nullptr) {
    AppendAt(log, folder / name, 0);
    log.storage->Remove(log.path);
  }
  return Value::Object({{"sequence", sequence}, {"log", name}});
}

void Channel::Publish(const Value& receipt) {
  Commit({receipt["sequence"].uint64(), ""}, true);
  const Location log = LogFolder() / receipt["log"].text();
  log.storage->Remove(log.path);
}

Error BehindTheState(const std::string& server, uint64_t has, uint64_t should_have) {
  return {Fault::kCorrupt,
          fmt::format("{} has this flow's commits up to number {}, but it had confirmed number {}, so it has lost rows",
                      server, has, should_have),
          "if it was restored from a backup, restore or delete the flow's state too, and put the lost files back"};
}

}  // namespace millrace
