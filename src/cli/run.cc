#include <deque>
#include <future>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/flow_file.h"
#include "cli/running.h"
#include "state/sqlite_store.h"

namespace millrace {
namespace {

ExitStatus RunOne(const FlowFile& file, StateStore& store, const RunArguments& arguments, const Stop& stop) {
  const Flow& flow = file.flow();
  const std::string spool = StatePath(file.StateFolder(arguments.state), flow.name, ".spool");
  if (!arguments.once) LogInfo("{} is watching {}", flow.name, flow.source.folders.at(0).Uri());
  try {
    const Outcome outcome = RunFlow(flow, store, OptionsForRun(arguments.once, arguments.threads, spool), stop);
    if (outcome.cut_short) LogWarning("{} was stopped; run it again to go on", flow.name);
    return arguments.once ? StatusOf(outcome) : kAllWell;
  } catch (const Error& error) {
    LogError("{} cannot go on: {}", flow.name, error.Describe());
    return error.fault() == Fault::kUsage ? kBadUsage : kFailure;
  }
}

}  // namespace

ExitStatus RunCommand(const RunArguments& arguments, const Stop& stop) {
  // No flow starts unless all of them can.
  std::deque<FlowFile> files;
  for (const std::string& path : arguments.flows) files.emplace_back(path, stop);
  std::vector<std::unique_ptr<StateStore>> stores;
  for (const FlowFile& file : files)
    stores.push_back(OpenSqliteStore(file.StateFolder(arguments.state), file.flow().name));

  std::vector<std::future<ExitStatus>> runs;
  for (size_t i = 0; i < files.size(); ++i) {
    runs.push_back(std::async(std::launch::async, [&, i] { return RunOne(files[i], *stores[i], arguments, stop); }));
  }
  ExitStatus worst = kAllWell;
  for (std::future<ExitStatus>& run : runs) {
    const ExitStatus status = run.get();
    if (worst == kAllWell || (worst == kSomeRejected && status != kAllWell)) worst = status;
  }
  return worst;
}

}  // namespace millrace
