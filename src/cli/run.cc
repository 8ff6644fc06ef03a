#include <deque>
#include <future>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/flow_state.h"
#include "cli/running.h"

namespace millrace {
namespace {

class Job {
 public:
  Job(const FlowFile& file, const Flow& flow, const RunArguments& arguments, const Stop& stop)
      : arguments_(arguments), stop_(stop), flow_(flow), state_(file, flow, arguments.state, stop) {
    if (state_.cluster() != nullptr) RequireFitForCluster(flow_);
  }

  // Returns false if another process has the state, and this one is to stand by.
  bool Lock() {
    try {
      if (state_.cluster() == nullptr) store_ = state_.Open();
      return true;
    } catch (const Error& error) {
      if (error.fault() != Fault::kExists || !flow_.stands_by) throw;
      return false;
    }
  }

  ExitStatus Run() {
    try {
      if (!AwaitState()) return kAllWell;
      if (!arguments_.once) LogInfo("{} is watching {}", flow_.name, flow_.source.folders.at(0).Uri());
      const RunOptions options = OptionsForRun(arguments_.once, arguments_.threads, state_.SpoolFolder());
      const Outcome outcome =
          store_ ? RunFlow(flow_, *store_, options, stop_) : RunFlow(flow_, *state_.cluster(), options, stop_);
      if (outcome.cut_short) LogWarning("{} was stopped; run it again to go on", flow_.name);
      return arguments_.once ? StatusOf(outcome) : kAllWell;
    } catch (const Error& error) {
      LogError("{} cannot go on: {}", flow_.name, error.Describe());
      return error.fault() == Fault::kUsage ? kBadUsage : kFailure;
    }
  }

 private:
  bool AwaitState() {
    if (store_ || Lock()) return true;
    LogInfo("{} is running in another process, so this one stands by", flow_.name);
    while (!arguments_.once && stop_.Sleep(std::chrono::milliseconds(200))) {
      if (Lock()) return true;
    }
    return false;
  }

  const RunArguments& arguments_;
  const Stop& stop_;
  const Flow& flow_;
  const FlowState state_;
  std::unique_ptr<StateStore> store_;  // Unless it is in a cluster.
};

}  // namespace

ExitStatus RunCommand(const RunArguments& arguments, const Stop& stop) {
  // No flow starts unless all of them can.
  std::deque<FlowFile> files;
  std::deque<Job> jobs;
  for (const std::string& path : arguments.flows) {
    const FlowFile& file = files.emplace_back(path, stop);
    for (const Flow& flow : file.flows()) jobs.emplace_back(file, flow, arguments, stop);
  }
  for (Job& job : jobs) job.Lock();

  std::vector<std::future<ExitStatus>> runs;
  runs.reserve(jobs.size());
  for (Job& job : jobs) runs.push_back(std::async(std::launch::async, &Job::Run, &job));
  ExitStatus worst = kAllWell;
  for (std::future<ExitStatus>& run : runs) {
    const ExitStatus status = run.get();
    if (worst == kAllWell || (worst == kSomeRejected && status != kAllWell)) worst = status;
  }
  return worst;
}

}  // namespace millrace
