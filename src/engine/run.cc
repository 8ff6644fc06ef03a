#include "engine/run.h"

#include "engine/authority.h"
#include "engine/session.h"

namespace millrace {

Outcome RunFlow(const Flow& flow, StateStore& store, const RunOptions& options, const Stop& stop) {
  Run run{flow, options, stop, &store};
  RunSessions(run, [&] { RunSession(run); });
  return run.outcome();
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
      {.id = store.NewFileId(), .name = name, .status = FileStatus::kSkipped, .whereabouts = Whereabouts::kGone});
  Authority::NoteOfflineChange(commit);
  store.Apply(commit);
  return true;
}

}  // namespace millrace
