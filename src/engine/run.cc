#include "engine/run.h"

#include "engine/authority.h"
#include "engine/members.h"
#include "engine/session.h"

namespace millrace {

Outcome RunFlow(const Flow& flow, StateStore& store, const RunOptions& options, const Stop& stop) {
  Run run{flow, options, stop, &store};
  RunSessions(run, [&] { RunSession(run); });
  return run.outcome();
}

bool ForgetFile(StateStore& store, const std::string& name) {
  Commit commit;
  std::optional<LedgerEntry> archive;
  bool has_members = false;
  for (auto file = store.Latest(name); file; file = store.Latest(name, file->id)) {
    if (const auto outer = ArchiveOf(*file)) archive = store.Latest(*outer);
    has_members = has_members || IsArchive(*file);
    if (file->status == FileStatus::kRunning) {
      file->whereabouts = Whereabouts::kGone;  // Steps and sinks still have it open, so the next run closes it.
      commit.files.push_back(*file);
    } else if (!file->is_tombstone()) {
      commit.forgotten.push_back(file->id);
    }
  }
  if (commit.empty()) return false;
  if (has_members) {
    store.ForEachFile([&](const LedgerEntry& file) {
      if (file.status != FileStatus::kRunning && ArchiveOf(file) == name) commit.forgotten.push_back(file.id);
    });
  }
  // A member is only come across when its archive is gone through again.
  if (archive && archive->status != FileStatus::kRunning && archive->whereabouts == Whereabouts::kInSource &&
      !archive->to_put_away) {
    archive->stat.version = "before a member was forgotten";
    commit.files.push_back(*archive);
  }
  // The next reading gets its key from the entry before it, and must not get the key of the first.
  commit.files.push_back(
      {.id = store.NewFileId(), .name = name, .status = FileStatus::kSkipped, .whereabouts = Whereabouts::kGone});
  Authority::NoteOfflineChange(commit);
  store.Apply(commit);
  return true;
}

}  // namespace millrace
