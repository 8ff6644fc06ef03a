#include "cli/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/replay_request.h"
#include "cli/running.h"
#include "state/lock_file.h"
#include "storage/local.h"
#include "storage/path.h"
#include "storage/transfer.h"
#include "storage/uri.h"

namespace millrace {
namespace {

constexpr Duration kPause = std::chrono::milliseconds(50);
constexpr std::string_view kRetired = ".replayed";

std::optional<FileStat> StatOf(const Location& file) { return file.storage->Stat(file.path); }

// Where the records of `name` wait that have failed again, until that file has been put aside.
std::string SuccessorOf(std::string name) {
  constexpr size_t kLongest = 230;
  for (const std::string_view ending : {".jsonl", ".rejects"}) {
    if (name.ends_with(ending)) name.resize(name.size() - ending.size());
  }
  if (const size_t size = NameOf(name).size(); size > kLongest) {
    name.replace(name.size() - size, size, Hex(Checksum(name)));
  }
  return name + ".replay.rejects.jsonl";
}

class Replayer {
 public:
  Replayer(const Flow& flow, const FlowState& state, size_t threads, const Stop& stop)
      : flow_(flow),
        state_(state),
        stop_(stop),
        options_(OptionsForRun(true, threads, state.SpoolFolder())),
        folder_(flow.reject_folders.at(0)),
        drafts_(options_.spool / "replay-drafts"),
        queue_(flow, options_.spool, state.cluster() != nullptr) {
    options_.only_replays = true;
  }

  ReplayReport Run(const std::string& given) {
    Locate(given);
    if (!state_.View()) {
      throw Error(Fault::kUsage, fmt::format("{} has no state, so it cannot tell what it has replayed", flow_.name),
                  "give the --state that the flow runs with");
    }
    // What a crash has left may still add to either file.
    if (!TakeTurn() || !Drain(!state_.View()->Unsettled().empty())) return {.cut_short = true};
    Succeed();
    const std::optional<FileStat> before = StatOf(file_);
    if (!before && StatOf(Retired())) return {};
    if (!before || before->is_folder) {
      throw Error(Fault::kUsage, fmt::format("there is no reject file {}", file_.Uri()),
                  "name one of those in " + folder_.Uri());
    }

    std::filesystem::remove_all(drafts_.path);
    drafts_.storage->MakeFolder(drafts_.path);
    const ReplayRequest request = DraftReplay(flow_, *state_.View(), file_, successor_, drafts_);
    const bool is_through = Submit(request) && Drain();
    std::filesystem::remove_all(drafts_.path);
    if (!is_through) return {.cut_short = true};

    const std::unique_ptr<StateStore> store = state_.View();
    ReplayReport report = Report(request, *store);
    const bool retires = report.errors.empty() && is_ours_ && IsAtRest(request, *store) && StatOf(file_) == before;
    if (retires) {
      MoveFile(file_, Retired());
      folder_.storage->SyncFolder(ParentOf(file_.path));
      Succeed();
    }
    if (const Location kept = retires ? file_ : folder_ / successor_; StatOf(kept)) report.kept_in = kept.Uri();
    return report;
  }

 private:
  void Locate(const std::string& given) {
    const bool is_local = folder_.storage->is_local() && !IsUri(given);
    const auto resolved = [&](const std::string& path) {
      return is_local ? std::filesystem::weakly_canonical(Absolute(path)).string() : path;
    };
    const std::string folder = resolved(folder_.Uri()) + "/";
    const std::string path = resolved(given);
    const Location local{MakeLocalStorage(), Absolute(given)};
    // The rejects of a member of an archive, or of a file in a subfolder, have slashes in their name.
    const bool is_name =
        std::ranges::all_of(Split(given, '/'), IsPlainName) && !path.starts_with(folder) && !StatOf(local);
    is_ours_ = is_name || path.starts_with(folder);
    if (!is_ours_ && IsUri(given)) {
      throw Error(Fault::kUsage, fmt::format("{} is not in the flow's reject folder", MaskSecrets(given)),
                  "give its name in " + folder_.Uri() + ", or a local copy");
    }
    const std::string name = is_name ? given : is_ours_ ? path.substr(folder.size()) : std::string(NameOf(given));
    file_ = is_ours_ ? folder_ / name : local;
    successor_ = SuccessorOf(name);
  }

  Location Retired() const { return {file_.storage, file_.path + std::string(kRetired)}; }

  bool TakeTurn() {
    options_.spool.storage->MakeFolder(options_.spool.path);
    const std::string path = (options_.spool / "replay.lock").path;
    for (bool first = true; !(lock_ = TryLock(path)); first = false) {
      if (first) LogInfo("waiting for another replay of {}", flow_.name);
      if (!stop_.Sleep(kPause)) return false;
    }
    return true;
  }

  bool Submit(const ReplayRequest& request) {
    for (const DraftedJob& drafted : request.jobs) {
      while (!queue_.Add(drafted.job, drafted.file)) {
        if (!Drain()) return false;
      }
    }
    return true;
  }

  // Returns once the queue is empty, or false at a stop.
  bool Drain(bool runs_anyway = false) {
    while (std::exchange(runs_anyway, false) || !queue_.Keys().empty()) {
      const std::vector<std::string> keys = queue_.Keys();
      if (const std::optional<Outcome> outcome = RunUnlessRunning()) {
        if ((outcome->failed || state_.cluster() == nullptr) && !stop_.requested() && !keys.empty() &&
            queue_.Keys() == keys) {
          throw Error(Fault::kUnavailable, fmt::format("{} cannot get to the replay", flow_.name),
                      "deal with the error above, and replay again");
        }
      } else if (!keys.empty() && !std::exchange(told_, true)) {
        LogInfo("{} is running, and takes the records between two files, with the steps that it was started with",
                flow_.name);
      }
      if (!stop_.Sleep(queue_.Keys().empty() ? Duration::zero() : kPause)) return false;
    }
    return true;
  }

  std::optional<Outcome> RunUnlessRunning() const {
    if (Cluster* cluster = state_.cluster()) {
      if (std::ranges::any_of(cluster->Lanes(), &LaneStatus::live)) return std::nullopt;
      RequireFitForCluster(flow_);
      return RunFlow(flow_, *cluster, options_, stop_);
    }
    std::unique_ptr<StateStore> store;
    try {
      store = state_.Open();
    } catch (const Error& error) {
      if (error.fault() == Fault::kExists) return std::nullopt;
      throw;
    }
    return RunFlow(flow_, *store, options_, stop_);
  }

  static ReplayReport Report(const ReplayRequest& request, StateStore& store) {
    ReplayReport report;
    if (request.unknown > 0) {
      report.errors.push_back(
          fmt::format("{} lines are from followed files that the flow has forgotten since; try: a "
                      "longer forget_after, and put those records in a new file",
                      request.unknown));
    }
    for (const auto& [job, file, records] : request.jobs) {
      std::optional<LedgerEntry> entry = store.Latest(job.LedgerName());
      while (entry && NonceOf(*entry) != job.nonce) entry = store.Latest(job.LedgerName(), entry->id);
      if (!entry || entry->status != FileStatus::kCompleted) {
        report.errors.push_back(entry ? entry->error : "it was taken out of the queue");
        continue;
      }
      report.delivered += entry->totals.delivered;
      report.filtered += entry->totals.filtered;
      report.rejected += entry->totals.rejected;
      report.spent += records - entry->totals.read();
    }
    return report;
  }

  // Whether the flow has finished appending to the reject file.
  bool IsAtRest(const ReplayRequest& request, StateStore& store) const {
    return request.unknown == 0 && std::ranges::none_of(request.jobs, [&](const DraftedJob& drafted) {
             const LedgerEntry input = store.File(drafted.job.input).value_or(LedgerEntry());
             return drafted.job.pass == 0 &&
                    (flow_.source.follow || input.status == FileStatus::kRunning || input.to_put_away);
           });
  }

  // Gives the name of a file that was put aside to the records that still fail.
  void Succeed() const {
    const Location successor = folder_ / successor_;
    if (!is_ours_ || StatOf(file_) || !StatOf(successor)) return;
    MoveFile(successor, file_);
    folder_.storage->SyncFolder(ParentOf(file_.path));
  }

  const Flow& flow_;
  const FlowState& state_;
  const Stop& stop_;
  RunOptions options_;
  const Location folder_;  // Of the rejects.
  const Location drafts_;
  const ReplayQueue queue_;
  Descriptor lock_;

  Location file_;
  bool is_ours_ = false;  // It is in the reject folder. A user's own copy is left as it is.
  std::string successor_;
  bool told_ = false;
};

}  // namespace

ReplayReport ReplayRejects(const Flow& flow, const FlowState& state, const std::string& rejects, size_t threads,
                           const Stop& stop) {
  if (!flow.replays) throw Error(Fault::kUsage, "replay is only for native flows");
  return Replayer(flow, state, threads, stop).Run(rejects);
}

ExitStatus ReplayCommand(const std::string& flow_path, const std::string& rejects, const RunArguments& arguments,
                         const Stop& stop) {
  const FlowFile file(flow_path, stop);
  if (file.flows().empty()) throw Error(Fault::kUsage, flow_path + " has no flow that is switched on");
  const Flow& flow = file.flows()[0];
  const ReplayReport report =
      ReplayRejects(flow, FlowState(file, flow, arguments.state, stop), rejects, arguments.threads, stop);
  if (report.cut_short) {
    LogWarning("the replay was stopped; run the same command again to go on");
    return kFailure;
  }
  const std::string name = MaskSecrets(rejects);
  for (const std::string& error : report.errors) LogError("cannot replay all of {}: {}", name, error);
  LogInfo("{}: {} delivered, {} filtered, {} rejected again, {} replayed before", name, report.delivered,
          report.filtered, report.rejected, report.spent);
  if (!report.kept_in.empty()) LogWarning("the records that still fail are in {}", report.kept_in);
  return !report.errors.empty() ? kFailure : report.kept_in.empty() ? kAllWell : kSomeRejected;
}

}  // namespace millrace
