#include "cli/job.h"

#include <algorithm>

#include "base/log.h"
#include "base/utf8.h"
#include "cli/replay.h"
#include "cli/running.h"
#include "storage/path.h"

namespace millrace {

using Phase = Monitor::Phase;

Job::Job(std::shared_ptr<LoadedFile> loaded, const Flow& flow, const RunArguments& arguments,
         std::shared_ptr<Monitor> monitor)
    : loaded_(std::move(loaded)),
      stop_(loaded_->stop),
      flow_(flow),
      arguments_(arguments),
      monitor_(std::move(monitor)),
      state_(loaded_->file, flow, arguments.state, stop_) {
  if (state_.cluster() != nullptr) RequireFitForCluster(flow_);
}

bool Job::Lock() {
  try {
    if (state_.cluster() != nullptr || store_) return true;
    store_ = state_.Open();
    state_.RequireOutOfSight(flow_.source);
    return true;
  } catch (const Error& error) {
    if (error.fault() != Fault::kExists || !flow_.stands_by) throw;
    return false;
  }
}

void Job::Start(std::function<void()> on_end) {
  monitor_->SetPhase(Phase::kStarting);
  runner_ = std::jthread([this, on_end = std::move(on_end)] {
    try {
      status_ = Run();
      monitor_->SetPhase(Phase::kStopped);
    } catch (const Error& error) {
      LogError("{} cannot go on: {}", flow_.name, error.Describe());
      monitor_->SetPhase(Phase::kStopped, error.Describe());
      status_ = error.fault() == Fault::kUsage ? kBadUsage : kFailure;
    } catch (const std::exception& error) {
      LogError("{} cannot go on: {}", flow_.name, error.what());
      monitor_->SetPhase(Phase::kStopped, error.what());
      status_ = kFailure;
    }
    store_.reset();
    has_ended_ = true;
    on_end();
  });
  if (!arguments_.listen.empty() || !flow_.expected.empty()) lookout_ = std::jthread([this] { KeepLookout(); });
}

ExitStatus Job::Join() {
  runner_ = {};
  joining_.Request();
  lookout_ = {};
  std::unique_lock lock(mutex_);
  const std::jthread replayer = std::move(replayer_);
  lock.unlock();
  return status_;
}

ExitStatus Job::Run() {
  if (!AwaitState()) return kAllWell;
  if (!arguments_.once && !flow_.source.folders.empty()) {
    LogInfo("{} is watching {}", flow_.name, flow_.source.folders[0].Uri());
  }
  RunOptions options = OptionsForRun(arguments_.once, arguments_.threads, state_.SpoolFolder());
  options.monitor = monitor_;
  options.on_progress = [this, display = options.on_progress](const Progress& progress) {
    display(progress);
    const std::lock_guard lock(mutex_);
    progress_ = progress;
  };
  const Outcome outcome =
      store_ ? RunFlow(flow_, *store_, options, stop_) : RunFlow(flow_, *state_.cluster(), options, stop_);
  if (outcome.cut_short) LogWarning("{} was stopped; run it again to go on", flow_.name);
  return arguments_.once ? StatusOf(outcome) : kAllWell;
}

bool Job::AwaitState() {
  if (Lock()) return true;
  LogInfo("{} is running in another process, so this one stands by", flow_.name);
  monitor_->SetPhase(Phase::kStandingBy);
  while (!arguments_.once && stop_.Sleep(std::chrono::milliseconds(200))) {
    if (Lock()) return true;
  }
  return false;
}

void Job::KeepLookout() {
  const std::vector<Location>& folders = flow_.source.folders;
  const std::chrono::seconds least_rest(folders.empty() || folders[0].storage->is_local() ? 1 : 60);
  web::Lookout lookout(flow_);
  web::Outlook outlook;
  for (Duration rest{}; joining_.Sleep(rest) || rest == Duration::zero();) {
    const Instant start = Now();
    const auto attempt = [&](auto look) {
      try {
        look(View().get());
      } catch (const Error& error) {
        LogDebug("cannot look out for {}: {}", flow_.name, error.what());  // The flow will report it.
      }
    };
    if (!folders.empty()) attempt([&](StateStore* store) { lookout.LookAtBacklog(store, outlook); });
    if (!flow_.expected.empty()) attempt([&](StateStore* store) { lookout.LookForExpected(store, outlook); });
    // However large the folder, this takes a hundredth of the time.
    rest = std::clamp<Duration>(100 * (Now() - start), least_rest, std::chrono::minutes(5));
    const std::lock_guard lock(mutex_);
    outlook_ = outlook;
  }
}

Progress Job::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

web::Outlook Job::outlook() const {
  const std::lock_guard lock(mutex_);
  return outlook_;
}

Value Job::replay() const {
  const std::lock_guard lock(mutex_);
  return replay_;
}

std::vector<LaneStatus> Job::Lanes() const {
  return state_.cluster() != nullptr ? state_.cluster()->Lanes() : std::vector<LaneStatus>();
}

bool Job::StartReplay(const std::string& reject_file) {
  const std::lock_guard lock(mutex_);
  if (replay_["running"].boolean() || joining_.requested()) return false;
  replay_ = Value::Object({{"file", AsUtf8(NameOf(reject_file))}, {"running", true}});
  replayer_ = std::jthread([this, reject_file] { Replay(reject_file); });
  return true;
}

void Job::Replay(const std::string& reject_file) {
  Value result = Value::Object({{"file", AsUtf8(NameOf(reject_file))}, {"running", false}});
  try {
    const ReplayReport report = ReplayRejects(flow_, state_, reject_file, arguments_.threads, stop_);
    result.Set("delivered", report.delivered);
    result.Set("filtered", report.filtered);
    result.Set("rejected", report.rejected);
    if (!report.errors.empty()) result.Set("error", AsUtf8(report.errors[0]));
  } catch (const Error& error) {
    result.Set("error", AsUtf8(MaskSecrets(error.Describe())));
  } catch (const std::exception& error) {
    result.Set("error", AsUtf8(MaskSecrets(error.what())));
  }
  const std::lock_guard lock(mutex_);
  replay_ = std::move(result);
}

}  // namespace millrace
