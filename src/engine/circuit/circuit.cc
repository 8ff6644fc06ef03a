#include "engine/circuit/circuit.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.h"
#include "engine/circuit/queue.h"
#include "engine/circuit/region.h"
#include "format/writer.h"

namespace millrace::circuit {
namespace {

using Event = Visit::Event;

struct ThreadState {
  bool interrupted = false;
  const Stop* stop = nullptr;  // Interrupts it too.
  int failures_in_hand = 0;
};
thread_local ThreadState this_thread;

const Item kNoItem;
const Context kNoScope;

}  // namespace

// What the nodes that are scoped by a frame's owner keep for that frame.
struct Scope {
  struct State {
    std::recursive_mutex mutex;  // A handler can lead back to a node that is still emitting.
    Behaviour behaviour;
    bool is_open = false;
  };

  Scope(Station& by, const Region& way)
      : origin(by), region(way), states(way.scoped.size()), arrivals(way.members.size()), left(way.members.size()) {}

  Station& origin;
  const Region& region;
  std::vector<State> states;
  std::vector<std::atomic<size_t>> arrivals;  // Of the finish signal, by member.
  std::atomic<size_t> left;                   // Members that it has yet to pass.
};

// A node at work.
struct Station {
  void Receive(const Context& context, const Item& item);
  void ReceiveRun(const Context& context, const Encoded& lines);
  void Process(Event event, const Context& context, const Item& item, const Encoded* run);
  void VisitScope(Event event, const Context& scope);
  void Fail(Event event, const Context& context, const Item& in, const std::exception& error);

  void Send(const Context& context, const Item& item, size_t link);
  void OpenScope(const std::shared_ptr<Frame>& frame);
  void CloseScope(const Context& scope);
  void AwaitRoomForSignal();
  void PassSignal(const Context& scope, size_t member);
  void Finish(const Context& scope);
  Scope::State* StateIn(const Context& frame) const;

  Circuit::Impl& circuit;
  const NodeId id;
  const Node& node;
  const Region region;
  const bool frames = !region.members.empty() || !node.handlers.empty() || node.always_frames;
  bool takes_runs = false;
  std::atomic<uint64_t> inputs = 0;
  std::mutex signal_mutex;
  std::condition_variable signal_arrived;
  size_t signals_under_way = 0;
  std::optional<WorkQueue> queue;
};

class Circuit::Impl {
 public:
  explicit Impl(Plan given) : plan(std::move(given)) {
    for (Region& region : MapRegions(plan.nodes)) {
      const NodeId id = stations.size();
      stations.emplace_back(new Station{*this, id, plan.nodes[id], std::move(region)});
    }
    for (const auto& station : stations) {
      station->takes_runs = TakesRuns(*station);
      if (station->node.workers == 0) continue;
      station->queue.emplace(station->node, [&self = *station](const WorkQueue::Entry& entry) {
        if (entry.is_signal) {
          self.Finish(entry.context);
        } else {
          self.Process(Event::kItem, entry.context, entry.item, nullptr);
        }
        this_thread.interrupted = false;
      });
    }
  }

  ~Impl() {
    {
      const std::lock_guard lock(timer_mutex_);
      timers_end_ = true;
    }
    timer_changed_.notify_all();
    if (timer_.joinable()) timer_.join();
    for (const auto& station : stations) station->queue.reset();
  }

  void WakeAt(Instant time, Station& station, const Context& scope) {
    const std::lock_guard lock(timer_mutex_);
    if (!timer_.joinable()) timer_ = std::thread([this] { KeepTime(); });
    timers_.emplace(time, Timer{&station, scope});
    timer_changed_.notify_one();
  }

  const Plan plan;
  std::vector<std::unique_ptr<Station>> stations;
  std::atomic<uint64_t> pushes = 0;  // To any queue.

 private:
  struct Timer {
    Station* station;
    std::weak_ptr<const Frame> scope;
  };

  bool TakesRuns(const Station& station) const {
    const Node& node = station.node;
    if (node.workers > 0 || node.runs != Node::Runs::kPassed) {
      return node.workers == 0 && node.runs == Node::Runs::kTaken;
    }
    return !station.frames && node.links.size() == 1 && TakesRuns(*stations[node.links[0]]);
  }

  void KeepTime() {
    std::unique_lock lock(timer_mutex_);
    while (!timers_end_) {
      if (timers_.empty()) {
        timer_changed_.wait(lock);
      } else if (const Instant due = timers_.begin()->first; due > Now()) {
        timer_changed_.wait_until(lock, due);
      } else {
        const Timer timer = timers_.extract(timers_.begin()).mapped();
        lock.unlock();
        if (const Context scope = timer.scope.lock()) timer.station->VisitScope(Event::kTimer, scope);
        lock.lock();
      }
    }
  }

  std::mutex timer_mutex_;
  std::condition_variable timer_changed_;
  std::multimap<Instant, Timer> timers_;
  bool timers_end_ = false;
  std::thread timer_;
};

Frame::Frame(Context older, const Node& by, Stash stashed)
    : parent(std::move(older)), owner(by), stash(std::move(stashed)) {}

Frame::~Frame() = default;

void Station::Receive(const Context& context, const Item& item) {
  if (!queue) return Process(Event::kItem, context, item, nullptr);
  // A failure can come round to the queue that its own thread is meant to empty.
  queue->Push({context, item}, /*urgent=*/this_thread.failures_in_hand > 0);
  ++circuit.pushes;
}

void Station::ReceiveRun(const Context& context, const Encoded& lines) {
  if (node.runs == Node::Runs::kTaken) return Process(Event::kRun, context, kNoItem, &lines);
  inputs.fetch_add(lines.ends.size(), std::memory_order_relaxed);
  Port(*this).EmitRun(context, lines);
}

Scope::State* Station::StateIn(const Context& frame) const {
  Scope* scope = frame ? frame->scope.get() : nullptr;
  if (scope == nullptr || &scope->origin.circuit != &circuit) return nullptr;
  const size_t member = scope->region.member_of[id];
  const size_t state = member == Region::kNone ? member : scope->region.members[member].state;
  return state == Region::kNone ? nullptr : &scope->states[state];
}

void Station::Process(Event event, const Context& context, const Item& item, const Encoded* run) {
  inputs.fetch_add(run == nullptr ? 1 : run->ends.size(), std::memory_order_relaxed);
  try {
    if (node.scoped_by.empty()) return node.behaviour({event, context, kNoScope, item, run, Port(*this)});
    for (const Context* frame = &context; *frame; frame = &(*frame)->parent) {
      for (const Context* scope : {frame, &(*frame)->group}) {
        Scope::State* state = StateIn(*scope);
        if (state == nullptr) continue;
        const std::lock_guard lock(state->mutex);
        if (state->is_open) return state->behaviour({event, context, *scope, item, run, Port(*this)});
      }
    }
    throw Error(Fault::kBadRecord, fmt::format("the item is in no open scope of {}", node.id),
                "sync it with a node that every one of its inputs has come through");
  } catch (const std::exception& error) {
    Fail(event, context, item, error);
  }
}

void Station::VisitScope(Event event, const Context& scope) {
  Scope::State& state = *StateIn(scope);
  const std::lock_guard lock(state.mutex);
  if (event == Event::kOpen) state.behaviour = node.behaviour;
  if (event != Event::kOpen && !state.is_open) return;
  state.is_open = event != Event::kFinish;
  try {
    const bool hears = event == Event::kOpen ? node.hears_open : event == Event::kTimer || node.hears_finish;
    if (hears) state.behaviour({event, scope, scope, kNoItem, nullptr, Port(*this)});
  } catch (const std::exception& error) {
    Fail(event, scope, kNoItem, error);
  }
  if (event == Event::kFinish) state.behaviour = nullptr;  // It may hold the frame that holds it.
}

void Station::Fail(Event event, const Context& context, const Item& in, const std::exception& error) {
  const Node* catcher = &node;
  if (node.handlers.empty()) {
    catcher = &FindFrame(context, [](const Frame& frame) {
                 frame.flawed = true;
                 if (frame.group) frame.group->flawed = true;
                 return !frame.owner.handlers.empty();
               })->owner;
  }
  Stash stash;
  const Item failure = circuit.plan.describe({error, node, *catcher, event, in}, stash);
  const Context failed = std::make_shared<Frame>(context, node, std::move(stash));
  ++this_thread.failures_in_hand;
  for (const NodeId handler : catcher->handlers) circuit.stations[handler]->Receive(failed, failure);
  --this_thread.failures_in_hand;
}

void Station::Send(const Context& context, const Item& item, size_t link) {
  if (link != Port::kEveryLink) return circuit.stations[node.links[link]]->Receive(context, item);
  for (const NodeId next : node.links) circuit.stations[next]->Receive(context, item);
}

void Station::OpenScope(const std::shared_ptr<Frame>& frame) {
  if (region.members.empty()) return;
  frame->scope = std::make_unique<Scope>(*this, region);
  const Context scope = frame;
  for (const NodeId scoped : region.scoped) circuit.stations[scoped]->VisitScope(Event::kOpen, scope);
}

void Station::CloseScope(const Context& scope) {
  if (!scope->scope) return;
  if (region.has_workers) AwaitRoomForSignal();
  PassSignal(scope, 0);
}

void Station::AwaitRoomForSignal() {
  const auto has_stall = [&](const Region::Member& member) {
    const std::optional<WorkQueue>& theirs = circuit.stations[member.node]->queue;
    return theirs && theirs->has_stall();
  };
  std::unique_lock lock(signal_mutex);
  while (signals_under_way >= node.queue && this_thread.failures_in_hand == 0 &&
         std::ranges::none_of(region.members, has_stall)) {
    signal_arrived.wait_for(lock, std::chrono::milliseconds(10));  // Nobody tells of a stall.
  }
  ++signals_under_way;
}

void Station::PassSignal(const Context& scope, size_t member) {
  Scope& signal = *scope->scope;
  for (const size_t next : signal.region.members[member].next) {
    if (++signal.arrivals[next] < signal.region.members[next].paths) continue;
    Station& station = *circuit.stations[signal.region.members[next].node];
    if (station.queue) {
      station.queue->Push({scope, {}, /*is_signal=*/true}, /*urgent=*/this_thread.failures_in_hand > 0);
      ++circuit.pushes;
    } else {
      station.Finish(scope);
    }
  }
  if (!signal.region.has_workers || --signal.left > 0) return;
  const std::lock_guard lock(signal.origin.signal_mutex);
  --signal.origin.signals_under_way;
  signal.origin.signal_arrived.notify_all();
}

void Station::Finish(const Context& scope) {
  if (StateIn(scope) != nullptr) VisitScope(Event::kFinish, scope);
  PassSignal(scope, scope->scope->region.member_of[id]);
}

void Port::Emit(const Context& context, const Item& item, Stash stash, size_t link) const {
  Station& station = *station_;
  if (stash.empty() && !station.frames) return station.Send(context, item, link);
  const auto frame = std::make_shared<Frame>(context, station.node, std::move(stash));
  frame->is_ordinal = station.node.is_ordinal;
  station.OpenScope(frame);
  const Context extended = frame;
  station.Send(extended, item, link);
  station.CloseScope(extended);
}

Context Port::OpenGroup(const Context& outer, Stash stash) const {
  const auto group = std::make_shared<Frame>(outer, station_->node, std::move(stash));
  station_->OpenScope(group);
  return group;
}

void Port::EmitInGroup(const Context& group, const Context& context, const Item& item, Stash stash) const {
  auto frame = std::make_shared<Frame>(context, station_->node, std::move(stash));
  frame->group = group;
  station_->Send(std::move(frame), item, kEveryLink);
}

void Port::CloseGroup(const Context& group) const { station_->CloseScope(group); }

bool Port::takes_runs() const {
  const std::vector<NodeId>& links = station_->node.links;
  return !station_->frames && links.size() == 1 && station_->circuit.stations[links[0]]->takes_runs;
}

void Port::EmitRun(const Context& context, const Encoded& lines) const {
  if (!lines.ends.empty()) station_->circuit.stations[station_->node.links[0]]->ReceiveRun(context, lines);
}

void Port::Fail(const Context& context, const std::exception& error) const {
  station_->Fail(Event::kItem, context, kNoItem, error);
}

void Port::WakeAt(Instant time, const Context& scope) const { station_->circuit.WakeAt(time, *station_, scope); }

void Visit::Emit(const Item& item, std::string_view key, Item stashed) const {
  Stash stash;
  stash.emplace_back(key, std::move(stashed));
  out.Emit(context, item, std::move(stash));
}

Circuit::Circuit(Plan plan) : impl_(std::make_unique<Impl>(std::move(plan))) {}

Circuit::~Circuit() = default;

void Circuit::Run(const Item& seed, const Stop& stop, const Context& outer) {
  Station& station = *impl_->stations[Plan::kSeed];
  ++station.inputs;
  const ThreadState before = std::exchange(this_thread, {.stop = &stop});
  const auto frame = std::make_shared<Frame>(outer, station.node, Stash());
  station.OpenScope(frame);
  station.Send(frame, seed, Port::kEveryLink);
  this_thread = {};
  station.CloseScope(frame);
  // A queue that was idle when it was looked at can only have work again if something has been pushed since.
  for (bool settled = false; !settled;) {
    const uint64_t pushes = impl_->pushes;
    settled = true;
    for (const auto& each : impl_->stations) settled = !(each->queue && each->queue->AwaitIdle()) && settled;
    settled = settled && pushes == impl_->pushes;
  }
  this_thread = before;
}

uint64_t Circuit::inputs(NodeId node) const { return impl_->stations[node]->inputs; }

void InterruptThisThread() { this_thread.interrupted = true; }

void HeedInterrupt() {
  if (std::exchange(this_thread.interrupted, false) || (this_thread.stop != nullptr && this_thread.stop->requested())) {
    throw Error(Fault::kInterrupted, "interrupted");
  }
}

void Sleep(Duration duration, int wake_on) {
  static const Stop never;
  HeedInterrupt();
  (this_thread.stop != nullptr ? *this_thread.stop : never).Sleep(duration, wake_on);
  HeedInterrupt();
}

}  // namespace millrace::circuit
