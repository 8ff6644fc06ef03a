// One node of a cluster: it reads files in a lane of its own, and beside that finishes the lanes of nodes that are
// gone.

#include <future>
#include <list>
#include <thread>

#include "base/log.h"
#include "engine/run.h"
#include "engine/session.h"

namespace millrace {
namespace {

// The default name is the flow file's, which two flows can easily share.
void RequireSameSource(const Flow& flow, StateStore& store) {
  const std::string slot = kSharedSlot + std::string("/source");
  const std::string source = flow.source.folders.at(0).Uri();
  const Value saved = store.Slot(slot);
  if (saved.is_null()) return store.Apply({.slots = {{slot, SaveName(source)}}});
  if (LoadName(saved) == source) return;
  throw Error(Fault::kUsage, "the flow " + flow.name + " in this cluster reads " + LoadName(saved) + ", not " + source,
              "give each flow a name of its own, and spell its source alike on every node");
}

void RunInLane(Run& run, StateStore& store) {
  run.store = &store;
  try {
    try {
      RunSession(run);
    } catch (const Error& error) {
      // A node that has been replaced finds things changed, and that is no cause for alarm.
      if (error.fault() == Fault::kCorrupt) store.lane()->Check();
      throw;
    }
    if (run.closed) store.lane()->Leave();
  } catch (const Error& error) {
    if (error.fault() != Fault::kFenced) throw;
    throw Error(Fault::kInterrupted, error.what(), "if this node was not paused or cut off, lengthen cluster.lease");
  }
}

// Each adopted lane gets a session of its own, since ours may be in the middle of a long file.
class Adopter {
 public:
  Adopter(Run& host, Cluster& cluster) : host_(host), cluster_(cluster), thread_([this] { Serve(); }) {}
  ~Adopter() { ended_.Request(); }

  // Takes a last look, and waits for every adopted lane. Returns whether there was any.
  bool Finish() {
    ended_.Request();
    thread_.join();
    if (!host_.stop.requested()) AdoptAll();
    for (std::future<bool>& session : sessions_) session.get();
    return adopted_any_;
  }

 private:
  void Serve() {
    while (ended_.Sleep(host_.flow.cluster.lease / 10) && !host_.stop.requested()) {
      try {
        AdoptAll();
      } catch (const Error& error) {
        LogDebug("cannot look for abandoned lanes: {}", error.what());  // Our own lane will report it.
      }
    }
  }

  void AdoptAll() {
    sessions_.remove_if([&](std::future<bool>& session) {
      if (session.wait_for(Duration::zero()) != std::future_status::ready) return false;
      failures_ = session.get() ? 0 : failures_ + 1;
      if (failures_ > 0)
        not_before_ = host_.options.once ? Instant::max() : Now() + host_.options.restart.DelayAfter(failures_);
      return true;
    });
    if (host_.monitor().paused()) return;
    // One at a time, as a lane that cannot be finished is free again at once.
    std::shared_ptr<StateStore> store = Now() >= not_before_ ? cluster_.Adopt() : nullptr;
    if (!store) return;
    adopted_any_ = true;
    sessions_.push_back(
        std::async(std::launch::async, [this, store]() mutable { return Drain(*std::exchange(store, nullptr)); }));
  }

  // Returns whether nothing is left to do in it.
  bool Drain(StateStore& store) {
    // Not a copy of the whole: the host's thread is changing what its on_progress holds.
    const RunOptions& given = host_.options;
    const RunOptions options{.once = true,
                             .threads = given.threads,
                             .spool = given.spool,
                             .restart = given.restart,
                             .only_replays = given.only_replays,
                             .monitor = given.monitor};
    Run run{.flow = host_.flow,
            .options = options,
            .stop = host_.stop,
            .wanted = std::unordered_set<std::string>(),
            .host = &host_};
    bool settled = false;
    try {
      RunInLane(run, store);
      settled = store.Unsettled().empty();
    } catch (const std::exception& error) {
      LogError("{} cannot finish lane {} yet: {}", host_.flow.name, store.lane()->number(), error.what());
    }
    if (run.failed || !settled) host_.failed = true;
    if (run.rejected) host_.rejected = true;
    return settled;
  }

  Run& host_;
  Cluster& cluster_;
  std::list<std::future<bool>> sessions_;
  int failures_ = 0;
  Instant not_before_;
  bool adopted_any_ = false;
  Stop ended_;
  std::jthread thread_;
};

// Null if the run is over before a lane is free.
std::unique_ptr<StateStore> AwaitLane(Run& run, Cluster& cluster) {
  for (bool first = true;; first = false) {
    if (std::unique_ptr<StateStore> store = cluster.Join()) return store;
    if (first) LogInfo("{} is running on another node, so this one stands by", run.flow.name);
    run.monitor().SetPhase(Monitor::Phase::kStandingBy);
    run.through = run.options.once;
    if (run.through || !run.stop.Sleep(run.flow.cluster.lease / 10)) return nullptr;
  }
}

}  // namespace

void RequireFitForCluster(const Flow& flow) {
  for (const Node& node : flow.nodes) {
    const auto& obstacle = std::visit([](const auto& plan) -> const auto& { return plan.unless_alone; }, node.plan);
    if (obstacle)
      throw Error(Fault::kUsage, node.name + " cannot run in a cluster: " + obstacle->what(), obstacle->hint());
  }
}

Outcome RunFlow(const Flow& flow, Cluster& cluster, const RunOptions& options, const Stop& stop) {
  Run run{flow, options, stop};
  // A lane that was adopted may have had claims on files that it had not begun, and that we have passed over.
  for (bool again = true; again;) {
    std::optional<Adopter> adopter;
    run.through = false;
    run.store = nullptr;
    RunSessions(run, [&] {
      const std::unique_ptr<StateStore> store = AwaitLane(run, cluster);
      if (!store) return;
      RequireSameSource(flow, *store);
      if (!adopter) adopter.emplace(run, cluster);
      RunInLane(run, *store);
    });
    again = adopter && adopter->Finish() && !run.failed && !stop.requested();
  }
  return run.outcome();
}

}  // namespace millrace
