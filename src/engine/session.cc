#include "engine/session.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "engine/checks.h"
#include "engine/committer.h"
#include "engine/conveyor.h"
#include "engine/delivery.h"
#include "engine/feed.h"
#include "engine/graph.h"
#include "engine/made_files.h"
#include "engine/paged_source.h"
#include "engine/replay_intake.h"
#include "engine/screening.h"
#include "engine/walker.h"

namespace millrace {
namespace {

std::unique_ptr<Intake> MakeIntake(Graph& graph, Run& run, Source& source, Custody& custody, Authority& authority) {
  const Flow& flow = run.flow;
  const auto make = IsPaged(source) ? MakePagedIntake : flow.source.follow ? MakeFollowingIntake : MakeDropIntake;
  auto intake = make(run, source, custody, authority);
  // A sidecar speaks of the stored bytes, and a duplicate is known by the unpacked ones.
  const auto wrap = [&](auto add) { intake = add(std::move(intake), run, source, custody, authority); };
  if (flow.checks && !flow.checks->sidecar.empty()) wrap(AddSidecarCheck);
  if (flow.replays) wrap(AddReplays);
  if (flow.unpacking) wrap(AddUnpacking);
  if (flow.checks && flow.checks->skips_duplicates) wrap(AddDuplicateFilter);
  return AddTimer(std::move(intake), graph, run, source, custody, authority);
}

class Session {
 public:
  explicit Session(Run& run)
      : run_(run),
        pacing_(CombinedPacing(run.flow)),
        workers_(std::min(std::max(run.options.threads, pacing_.workers), run.flow.most_workers)),
        working_(workers_),
        source_(run.flow.source.make()),
        authority_(run),
        graph_(run.flow, *run.store, authority_),
        conveyor_(workers_ + 2, run.flow.nodes.size()),
        custody_(run, *source_, authority_),
        committer_(run, graph_, authority_, conveyor_, custody_),
        delivery_(run, graph_, authority_, committer_),
        intake_(MakeIntake(graph_, run, *source_, custody_, authority_)),
        feed_(run, pacing_, *intake_, authority_, conveyor_, committer_) {}

  void Go() {
    run_.store->ReuseFileIds();
    committer_.Recover();
    if (Lane* lane = run_.store->lane()) lane->ReleaseAll();  // Only now does the ledger show all that was begun.
    if (run_.host != nullptr) {
      run_.host->rescan = true;
    } else {
      run_.monitor().SetPhase(Monitor::Phase::kRunning);
    }
    {
      std::vector<std::jthread> threads;
      Guarded([&] {
        threads.emplace_back([this] { Guarded([this] { committer_.Serve(); }); });
        for (size_t i = 0; i < workers_; ++i) threads.emplace_back([this] { Work(); });
        Supervise();
      });
      committer_.Retire();
    }
    conveyor_.RethrowError();
    if (run_.closed) committer_.Settle();
    feed_.RethrowError();
  }

 private:
  template <typename Task>
  void Guarded(Task task) {
    try {
      task();
    } catch (const Conveyor::Halted&) {
      return;  // Another thread has the error.
    } catch (...) {
      conveyor_.Halt(std::current_exception());
      committer_.NoticeHalt();
    }
  }

  // Every worker does every job, so a block is read, parsed, encoded and mostly also written in one core's cache.
  void Work() {
    Guarded([this] {
      Walker walker(graph_, conveyor_, run_.monitor());
      while (Parcel* parcel = feed_.Next()) {
        walker.Process(*parcel);
        for (parcel = conveyor_.HandIn(*parcel); parcel != nullptr; parcel = conveyor_.Recycle(*parcel)) {
          delivery_.Deliver(*parcel, walker);
        }
      }
    });
    const std::lock_guard lock(mutex_);
    if (--working_ == 0) all_done_.notify_one();
  }

  void Supervise() {
    constexpr int kTicksASecond = 5;
    for (int tick = 1;; ++tick) {
      std::unique_lock lock(mutex_);
      if (all_done_.wait_for(lock, std::chrono::milliseconds(1000 / kTicksASecond), [&] { return working_ == 0; }))
        break;
      lock.unlock();
      if (run_.options.on_progress) run_.options.on_progress(delivery_.progress());
      if (tick % kTicksASecond == 0) source_->KeepAlive();
    }
    if (run_.options.on_progress) run_.options.on_progress({});
  }

  Run& run_;
  const Pacing pacing_;
  const size_t workers_;
  std::mutex mutex_;
  std::condition_variable all_done_;
  size_t working_;

  std::unique_ptr<Source> source_;
  Authority authority_;
  Graph graph_;
  Conveyor conveyor_;
  Custody custody_;
  Committer committer_;
  Delivery delivery_;
  std::unique_ptr<Intake> intake_;
  Feed feed_;
};

}  // namespace

void RunSession(Run& run) {
  if (run.host == nullptr) {
    for (const Monitor::Errand& errand : run.monitor().TakeErrands()) errand(run.flow, *run.store);
  }
  run.closed = false;
  run.yielded = run.must_yield();
  if (!run.yielded) Session(run).Go();
}

}  // namespace millrace
