#include "engine/run.h"

#include "base/log.h"
#include "base/units.h"
#include "engine/session.h"

namespace millrace {

Outcome RunFlow(const Flow& flow, StateStore& store, const RunOptions& options, const Stop& stop) {
  Run run{flow, store, options, stop};
  for (int failures = 0;;) {
    const uint64_t commits_before = run.commits_of_files;
    Duration pause = std::chrono::milliseconds(100);
    try {
      RunSession(run);
      break;
    } catch (const Error& error) {
      if (error.fault() == Fault::kCorrupt || error.fault() == Fault::kUsage) throw;
      if (error.fault() == Fault::kChanged) {
        LogInfo("{}: {}", flow.name, error.Describe());
      } else if (stop.requested()) {
        LogWarning("{}: {}; the next run goes on from the last commit", flow.name, error.what());
      } else if (options.once) {
        throw;
      } else {
        failures = run.commits_of_files > commits_before ? 1 : failures + 1;
        pause = options.restart.DelayAfter(failures);
        LogError("{} is paused for {}, and loses nothing: {}", flow.name, FormatDuration(pause), error.Describe());
      }
    }
    if (!stop.Sleep(pause)) break;
  }
  return {.failed = run.failed, .rejected = run.rejected, .cut_short = options.once && !run.through};
}

bool ForgetFile(StateStore& store, const std::string& name) {
  Commit commit;
  for (auto file = store.Latest(name); file; file = store.Latest(name, file->id)) {
    if (file->status == FileStatus::kRunning) {
      file->whereabouts = Whereabouts::kGone;  // Steps and sinks still have it open, so the next run closes it.
      commit.files.push_back(*file);
    } else if (!file->is_tombstone()) {
      commit.forgotten.push_back(file->id);
    }
  }
  if (commit.empty()) return false;
  // The next reading gets its key from the entry before it, and must not get the key of the first.
  commit.files.push_back(
      {.id = store.LastFileId() + 1, .name = name, .status = FileStatus::kSkipped, .whereabouts = Whereabouts::kGone});
  store.Apply(commit);
  return true;
}

}  // namespace millrace
