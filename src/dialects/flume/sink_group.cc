#include "dialects/flume/sink_group.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <mutex>

#include "base/checksum.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/units.h"
#include "engine/direct_sink.h"

namespace millrace::flume {
namespace {

// How one member has fared. It outlasts the sessions of a flow, and the commit thread shares it.
class Health {
 public:
  Health(std::string name, Duration longest_rest)
      : name_(std::move(name)), rests_{.delay = std::chrono::seconds(2), .max_delay = longest_rest} {}

  // Throws an error that no other sink can make up for.
  void Fail(const Error& error) {
    if (error.fault() == Fault::kCorrupt || error.fault() == Fault::kUsage) throw error;
    const std::lock_guard lock(mutex_);
    if (Now() > rests_until_ + 2 * rests_.max_delay) failures_ = 0;
    const Duration rest = rests_.DelayAfter(++failures_);
    rests_until_ = Now() + rest;
    LogWarning("the sink {} is left out for {}: {}", name_, FormatDuration(rest), error.Describe());
  }

  // For a member that may have lost events since the last commit: the flow must go back there.
  [[noreturn]] void FailAndRewind(const Error& error) {
    Fail(error);
    throw Error(Fault::kInterrupted, fmt::format("the sink {} has failed, and its group takes over", name_));
  }

  bool is_resting() {
    const std::lock_guard lock(mutex_);
    return Now() < rests_until_;
  }

 private:
  const std::string name_;
  const RetryPolicy rests_;
  std::mutex mutex_;
  int failures_ = 0;
  Instant rests_until_;
};

struct Seat {
  // It writes files, and so holds events between commits. The others have passed them on when Write returns.
  bool holds_events() const { return !member.plan.folders.empty(); }

  const SinkGroup::Member& member;
  Health& health;
  Recovery recovery;
  std::unique_ptr<Sink> sink;  // Null while it is out.
  std::unique_ptr<Encoder> encoder;
};

bool IsSettled(const Value& receipt) { return receipt["settled"] != Value(false); }

class StagedGroup final : public Staged {
 public:
  StagedGroup(const std::vector<Seat>& seats, bool closing) {
    for (const Seat& seat : seats) {
      const Value& kept = seat.recovery.receipt;
      receipts_.Set(seat.member.name, kept);
      if (seat.sink) {
        if (auto staged = seat.sink->Stage(closing)) parts_.emplace_back(&seat, std::move(staged));
      } else if (closing && !IsSettled(kept)) {
        in_debt_ = seat.member.name;
      }
    }
  }

  Value Prepare() override {
    ForEach([&](const Seat& seat, Staged& staged) { receipts_.Set(seat.member.name, staged.Prepare()); });
    const bool settled = std::ranges::all_of(receipts_.members(), IsSettled, &Value::Member::value);
    return Value::Object({{"settled", settled}, {"members", receipts_}});
  }

  void Publish() override {
    ForEach([](const Seat& /*seat*/, Staged& staged) { staged.Publish(); });
    if (in_debt_.empty()) return;
    throw Error(Fault::kUnavailable,
                fmt::format("the sink {} is down, and may hold events that it has yet to publish", in_debt_),
                "run the agent again when it is back");
  }

 private:
  template <typename Task>
  void ForEach(Task task) {
    for (const auto& [seat, staged] : parts_) {
      try {
        task(*seat, *staged);
      } catch (const Error& error) {
        seat->health.FailAndRewind(error);
      }
    }
  }

  std::vector<std::pair<const Seat*, std::unique_ptr<Staged>>> parts_;
  Value receipts_ = Value::Object();
  std::string in_debt_;
};

class GroupSink final : public DirectSink {
 public:
  GroupSink(const SinkGroup& group, std::deque<Health>& health) : balances_(group.balances) {
    for (size_t i = 0; i < health.size(); ++i) seats_.push_back({group.members[i], health[i]});
  }

  void Recover(const Recovery& recovery) override {
    const Value& receipts = recovery.receipt["members"];
    for (const auto& [name, receipt] : receipts.members()) {
      const auto name_of = [](const Seat& seat) { return seat.member.name; };
      if (!IsSettled(receipt) && std::ranges::find(seats_, name, name_of) == seats_.end()) {
        throw ChangedAfterACrash("the group of the sink " + name);
      }
    }
    const bool all_rest = std::ranges::all_of(seats_, [](const Seat& seat) { return seat.health.is_resting(); });
    for (Seat& seat : seats_) {
      seat.recovery = recovery;
      seat.recovery.receipt = receipts[seat.member.name];
      seat.recovery.token += Hex(Checksum(seat.member.name));
      if (all_rest || !seat.health.is_resting()) BringIn(seat);
    }
  }

  void BeginFile(const FileScope& file) override {
    file_ = file;
    for (const Seat* seat : Working()) seat->sink->BeginFile(file);
  }

  void EndFile(Ending ending) override {
    file_.reset();
    for (const Seat* seat : Working()) seat->sink->EndFile(ending);
  }

  void Write(Packet& packet, const RecordContext& context) override {
    const std::vector<Row>& rows = packet.batch->selection();
    const size_t shares = balances_ ? std::max<size_t>(Working().size(), 1) : 1;
    const size_t share = (rows.size() + shares - 1) / shares;
    Batch batch = *packet.batch;
    part_.batch = &batch;
    for (std::span<const Row> rest = rows; !rest.empty();) {
      const std::span<const Row> next = rest.first(std::min(share, rest.size()));
      batch.selection().assign(next.begin(), next.end());
      if (!Offer(NextSeat(), context)) continue;
      packet.refused.insert(packet.refused.end(), part_.refused.begin(), part_.refused.end());
      rest = rest.subspan(next.size());
    }
  }

  std::unique_ptr<Staged> Stage(bool closing) override {
    for (Seat& seat : seats_) {
      if (!seat.sink && !seat.health.is_resting()) BringIn(seat);
    }
    return std::make_unique<StagedGroup>(seats_, closing);
  }

 private:
  void BringIn(Seat& seat) {
    try {
      // Files are published after their commit, when it is too late to send their events elsewhere.
      for (const Location& folder : seat.member.plan.folders) folder.storage->MakeFolder(folder.path);
      std::unique_ptr<Sink> sink = seat.member.plan.make();
      sink->Recover(seat.recovery);
      if (file_) sink->BeginFile(*file_);
      seat.encoder = sink->MakeEncoder();
      seat.sink = std::move(sink);
    } catch (const Error& error) {
      seat.health.Fail(error);
    }
  }

  std::vector<Seat*> Working() {
    std::vector<Seat*> working;
    for (Seat& seat : seats_) {
      if (seat.sink) working.push_back(&seat);
    }
    return working;
  }

  Seat& NextSeat() {
    const std::vector<Seat*> working = Working();
    if (working.empty()) throw Error(Fault::kUnavailable, "every sink of a group has failed", "see the warnings above");
    return *working[balances_ ? turn_++ % working.size() : 0];
  }

  // Returns whether it took `part_`.
  bool Offer(Seat& seat, const RecordContext& context) {
    try {
      seat.encoder->Encode(part_, context);
      seat.sink->Write(part_, context);
      return true;
    } catch (const Error& error) {
      if (seat.recovery.stop->requested()) throw;
      if (seat.holds_events()) seat.health.FailAndRewind(error);
      seat.health.Fail(error);
      seat.sink.reset();
      return false;
    }
  }

  const bool balances_;
  std::vector<Seat> seats_;
  std::optional<FileScope> file_;
  Packet part_;
  size_t turn_ = 0;
};

}  // namespace

SinkPlan PlanSinkGroup(SinkGroup group) {
  SinkPlan plan{.unless_alone = Error(Fault::kUsage, "it is a sink group", "run the agent on one node")};
  const auto health = std::make_shared<std::deque<Health>>();
  for (const auto& [name, own] : group.members) {
    health->emplace_back(name, group.longest_rest);
    plan.folders.insert(plan.folders.end(), own.folders.begin(), own.folders.end());
    if (plan.file_name.empty()) plan.file_name = own.file_name;
    if (own.pacing.batch_records) plan.pacing.batch_records = own.pacing.batch_records;
  }
  plan.make = [health, shared = std::make_shared<const SinkGroup>(std::move(group))] {
    return std::make_unique<GroupSink>(*shared, *health);
  };
  return plan;
}

}  // namespace millrace::flume
