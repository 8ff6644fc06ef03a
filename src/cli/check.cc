#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flow_file.h"
#include "cli/running.h"
#include "storage/probe.h"

namespace millrace {
namespace {

// A login that fails is tried once, however many places it serves: each try takes all its retries, and too many bad
// passwords lock an account.
using FailedLogins = std::map<const Storage*, ProbeResult>;

bool TryAccess(std::string_view role, const Location& location, Access access, FailedLogins& failed) {
  const auto known = failed.find(location.storage.get());
  bool works = true;
  for (const ProbeResult& result : known != failed.end() ? std::vector{known->second} : Probe(location, access)) {
    if (result.action == std::string_view("log in") && !result.failure.empty())
      failed.emplace(location.storage.get(), result);
    const std::string verdict = result.failure.empty() ? "ok" : "FAILED: " + result.failure;
    fmt::print("{}\n",
               Printable(MaskSecrets(fmt::format("{} {}: {}: {}", role, location.Uri(), result.action, verdict))));
    works = works && result.failure.empty();
  }
  return works;
}

bool TryTarget(const TargetPlan& target) {
  std::string verdict = "ok";
  try {
    target.probe();
  } catch (const Error& error) {
    verdict = "FAILED: " + error.Describe();
  }
  fmt::print("{}\n",
             Printable(MaskSecrets(fmt::format("sink {}: write to {}: {}", target.server, target.name, verdict))));
  return verdict == "ok";
}

bool TryAllAccess(const Flow& flow) {
  const std::vector<Location>& folders = flow.source.folders;
  FailedLogins failed;
  bool works = TryAccess("source", folders.at(0), {.read = true, .write = flow.source.changes_source}, failed);
  const auto try_writing = [&](std::string_view role, std::span<const Location> locations) {
    for (const Location& location : locations) works = TryAccess(role, location, {.write = true}, failed) && works;
  };
  for (const Location& folder : std::span(folders).subspan(1)) {
    const bool moves = flow.source.changes_source;
    works = TryAccess(moves ? "move to" : "source", folder, {.read = !moves, .write = moves}, failed) && works;
  }
  for (const Node& node : flow.nodes) {
    const auto* sink = std::get_if<SinkPlan>(&node.plan);
    if (sink != nullptr) try_writing("sink", sink->folders);
    if (sink != nullptr && sink->target) works = TryTarget(*sink->target) && works;
  }
  try_writing("rejects", flow.reject_folders);
  return works;
}

}  // namespace

ExitStatus CheckCommand(const RunArguments& arguments, bool connect, const Stop& stop) {
  ExitStatus status = kAllWell;
  for (const std::string& path : FlowPaths(arguments.flows)) {
    try {
      const FlowFile file(path, stop, arguments.flume);
      bool works = true;
      for (const Flow& flow : file.flows()) works = (!connect || TryAllAccess(flow)) && works;
      if (works) fmt::print("{} has no mistakes\n", Printable(path));
      status = std::max(status, works ? kAllWell : kFailure);
    } catch (const Error& error) {
      status = std::max(status, Report(error));
    }
  }
  return status;
}

ExitStatus TestCommand(const std::string& flow_path, const Stop& stop) {
  const FlowFile file(flow_path, stop);
  if (file.tests().empty()) throw Error(Fault::kUsage, flow_path + " has no tests", "see millrace reference test");
  SetLogLevel(LogLevel::kWarning);
  size_t failed = 0;
  for (const FlowTest& test : file.tests()) {
    const std::vector<std::string> differences = RunTest(file.flows()[0], test, stop);
    fmt::print("{:<7}{}\n", differences.empty() ? "ok" : "FAILED", Printable(test.name));
    for (const std::string& difference : differences) fmt::print("       {}\n", Printable(MaskSecrets(difference)));
    failed += differences.empty() ? 0 : 1;
  }
  fmt::print("{} passed, {} failed\n", file.tests().size() - failed, failed);
  return failed == 0 && !stop.requested() ? kAllWell : kFailure;
}

}  // namespace millrace
