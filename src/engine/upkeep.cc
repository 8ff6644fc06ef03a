#include "engine/upkeep.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/log.h"
#include "base/units.h"
#include "engine/made_files.h"
#include "engine/members.h"
#include "engine/session.h"
#include "state/saved_time.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

const std::string kPrunedSlot = kSharedSlot + std::string("/pruned");
constexpr const char* kMissingSince = "missing_since";

// A kept file has left only once no listing has shown it for the whole time: a lost mount looks like an empty folder.
void PruneKept(std::vector<LedgerEntry> files, const Flow& flow, WallTime horizon, Commit& commit) {
  std::unordered_set<std::string> listed;
  for (Sighting& file : flow.source.make()->Scan()) listed.insert(std::move(file.name));
  for (LedgerEntry& file : files) {
    const Value since = file.notes[kMissingSince];
    if (listed.contains(file.name) != since.is_null()) {
      file.notes.Set(kMissingSince, since.is_null() ? SaveTime(WallNow()) : Value());
      commit.files.push_back(std::move(file));
    } else if (!since.is_null() && LoadTime(since) < horizon) {
      commit.forgotten.push_back(file.id);
    }
  }
}

// Where a file was moved to, if it is still there.
std::optional<Location> FindMoved(const Flow& flow, const LedgerEntry& file) {
  std::optional<Location> away;
  for (const Location& folder : flow.source.folders) {
    const std::string prefix = folder.Uri() + "/";
    if (file.moved_to.starts_with(prefix)) away = folder / file.moved_to.substr(prefix.size());
  }
  return away && away->storage->Stat(away->path) ? away : std::nullopt;
}

void BringBack(const Flow& flow, StateStore& store, int64_t id) {
  if (const auto obstacle = ObstacleToRetry(flow, store, id)) throw Error(Fault::kUsage, *obstacle);
  LedgerEntry file = *store.File(id);
  if (Lane* lane = store.lane(); lane != nullptr && !lane->Claim(file.name)) {
    throw Error(Fault::kExists, "another node has " + file.name);
  }
  // The ledger first: a file that came back to an entry which says "gone" would be read from the top.
  file.whereabouts = Whereabouts::kInSource;
  file.stat = {};
  Commit commit{.files = {file}};
  Authority::NoteOfflineChange(commit);
  store.Apply(commit);
  if (const std::optional<Location> away = FindMoved(flow, file))
    MoveFile(*away, flow.source.make()->Locate(file.name));
  LogInfo("{} is tried again", file.name);
}

}  // namespace

void PruneHistory(Run& run, Authority& authority) {
  const Flow& flow = run.flow;
  if (!flow.keep_history || flow.source.follow || run.host != nullptr) return;
  const Duration interval = std::min<Duration>(*flow.keep_history / 4, std::chrono::hours(24));
  if (WallNow() < run.next_pruning) return;
  run.next_pruning = LoadTime(run.store->Slot(kPrunedSlot)) + interval;
  if (WallNow() < run.next_pruning) return;

  const WallTime horizon = WallNow() - *flow.keep_history;
  Commit commit{.slots = {{kPrunedSlot, SaveTime(WallNow())}}};
  std::unordered_map<std::string, LedgerEntry> kept;     // The last of each name, if it is old.
  std::vector<std::pair<int64_t, std::string>> members;  // The old ones, each with the name of its archive.
  int64_t highest = 0;
  size_t count = 0;
  run.store->ForEachFile([&](const LedgerEntry& file) {
    highest = file.id;
    ++count;
    if (ArchiveOf(file)) {
      if (file.status != FileStatus::kRunning && file.finished < horizon)
        members.emplace_back(file.id, *ArchiveOf(file));
      return;
    }
    if (const auto replaced = kept.extract(file.name)) commit.forgotten.push_back(replaced.mapped().id);
    if (file.status == FileStatus::kRunning || file.to_put_away || file.finished >= horizon) return;
    if (file.whereabouts == Whereabouts::kGone) return commit.forgotten.push_back(file.id);
    kept.emplace(file.name, file);
  });
  for (const auto& [id, name] : members) {
    const std::optional<LedgerEntry> archive = run.store->Latest(name);
    if (!archive || archive->whereabouts == Whereabouts::kGone) commit.forgotten.push_back(id);
  }

  // In a cluster a claim keeps the other nodes from a file whose entry may be rewritten.
  Lane* lane = run.store->lane();
  std::vector<LedgerEntry> files;
  files.reserve(kept.size());
  for (auto& [name, file] : kept) files.push_back(std::move(file));
  if (!files.empty()) PruneKept(std::move(files), flow, horizon, commit);
  std::erase_if(commit.files, [&](const LedgerEntry& file) {
    if (lane == nullptr) return false;
    if (!lane->Claim(file.name)) return true;
    const std::optional<LedgerEntry> now = run.store->Latest(file.name);
    const bool is_same = now && now->id == file.id && now->stat == file.stat && !now->to_put_away;
    if (!is_same) lane->Release(file.name);
    return !is_same;
  });
  std::erase(commit.forgotten, highest);  // So that it is never given out again.
  run.next_pruning = WallNow() + interval;
  // The time is worth a commit only if it spares the next run a long look.
  constexpr size_t kShortLedger = 10'000;
  if (count > kShortLedger || !commit.files.empty() || !commit.forgotten.empty()) authority.Apply(commit);
  for (const LedgerEntry& file : commit.files) {
    if (lane != nullptr) lane->Release(file.name);
  }
  if (commit.forgotten.empty()) return;
  LogInfo("{} has dropped {} files from its history, which is kept for {}", flow.name, commit.forgotten.size(),
          FormatDuration(*flow.keep_history));
}

std::optional<std::string> ObstacleToRetry(const Flow& flow, StateStore& store, int64_t id) {
  const std::optional<LedgerEntry> file = store.File(id);
  if (!file || file->status != FileStatus::kFailed) return "no failed file has that id";
  if (ArchiveOf(*file)) return "it is in an archive; retry that";
  if (IsPage(*file)) return "it is a page of an API, and the flow has gone past it";
  if (file->to_put_away) return "it has yet to be put away";
  if (store.Latest(file->name)->id != id) return "a later file of that name has come since";
  if (file->whereabouts == Whereabouts::kGone && file->moved_to.empty()) return "it is gone; put it back in the source";
  const Location home = flow.source.make()->Locate(file->name);
  const bool is_home = home.storage->Stat(home.path).has_value();
  if (is_home != FindMoved(flow, *file).has_value()) return std::nullopt;
  return is_home ? "another file has its name in the source" : "it is not where it was put; put it back there";
}

void RetryFile(const Flow& flow, StateStore& store, int64_t id) {
  try {
    BringBack(flow, store, id);
  } catch (const Error& error) {
    LogError("{} cannot retry the file with the id {}: {}", flow.name, id, error.Describe());
  }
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
