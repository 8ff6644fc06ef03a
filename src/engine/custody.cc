#include "engine/custody.h"

#include "base/log.h"
#include "engine/file_bytes.h"
#include "engine/replay.h"

namespace millrace {

FileFacts FactsOf(const LedgerEntry& file, const Location& location) {
  return {file.name, location.Uri(), file.stat.size, file.stat.modified, file.started, file.key};
}

// The lane keeps its claims: after an error, only recovery can tell which files have commits.
Custody::~Custody() {
  for (const std::string& name : Names()) ReleaseInSource(name);
}

std::optional<std::string> Custody::Claim(const std::string& name) {
  Lane* lane = run_.store->lane();
  if (lane != nullptr && !lane->Claim(name)) return std::string(kOnAnotherNode);
  std::optional<std::string> refusal = source_.Claim(name);
  if (lane != nullptr && refusal) lane->Release(name);
  const std::lock_guard lock(mutex_);
  if (!refusal) names_.insert(name);
  return refusal;
}

void Custody::Release(const std::string& name) {
  ReleaseInSource(name);
  if (Lane* lane = run_.store->lane()) lane->Release(name);
  const std::lock_guard lock(mutex_);
  names_.erase(name);
}

void Custody::ReleaseInSource(const std::string& name) {
  try {
    source_.Release(name);
  } catch (const Error& error) {
    LogWarning("cannot release {}: {}", name, error.Describe());
  }
}

bool Custody::Has(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return names_.contains(name);
}

std::unordered_set<std::string> Custody::Names() {
  const std::lock_guard lock(mutex_);
  return names_;
}

void Custody::Finished(LedgerEntry file) {
  const std::lock_guard lock(mutex_);
  pending_.push_back({std::move(file)});
}

void Custody::PutAwayFinished() {
  std::unique_lock lock(mutex_);
  std::vector<Pending> files = std::exchange(pending_, {});
  lock.unlock();

  Commit commit;
  std::vector<Pending> later;
  for (Pending& pending : files) {
    try {
      if (Now() >= pending.due) PutAway(pending.file, pending.failures == 0);
    } catch (const Error& error) {
      if (error.fault() == Fault::kChanged) {
        LogWarning("{}", error.what());
        later.push_back(std::move(pending));  // The next look finds out what it has become.
        run_.rescan = true;
        continue;
      }
      LogError("{} was read and will not be read again, but it cannot be put away yet: {}", pending.file.name,
               error.Describe());
      run_.failed = true;
      pending.due = run_.options.once ? Instant::max() : Now() + run_.options.restart.DelayAfter(++pending.failures);
    }
    if (pending.file.to_put_away) {
      later.push_back(std::move(pending));
    } else {
      commit.files.push_back(std::move(pending.file));
    }
  }
  if (!commit.empty()) {
    // If the ledger said "gone" and a power loss undid the move, the file would be read as a new one.
    source_.Sync();
    authority_.Apply(commit);
    for (const LedgerEntry& file : commit.files) Release(file.name);
  }
  lock.lock();
  pending_.insert(pending_.end(), later.begin(), later.end());
}

void Custody::PutAway(LedgerEntry& file, bool is_first_try) {
  if (!NonceOf(file).empty()) {
    ReplayQueue(run_.flow, run_.options.spool, run_.store->lane() != nullptr).Remove(file);
    file.whereabouts = Whereabouts::kGone;
    file.to_put_away = false;
    return;
  }
  const Location location = source_.Locate(file.name);
  const bool failed = file.status == FileStatus::kFailed;
  const std::optional<FileStat> now = location.storage->Stat(location.path);
  if (!now || IsAnotherFile(*now, file.stat)) {
    // What has replaced a kept file may hold the same bytes, and its content is to decide.
    if (!now || !source_.Keeps(failed)) file.whereabouts = Whereabouts::kGone;
    file.vanished = file.role != Role::kNone && file.whereabouts == Whereabouts::kGone;  // It may have been rotated.
    source_.NoteGone(FactsOf(file, location), failed);
    if (now) run_.rescan = true;
  } else if (*now != file.stat) {
    run_.rescan = true;
  } else {
    const FileFacts facts = FactsOf(file, location);
    if (is_first_try && run_.flow.before_put_away) run_.flow.before_put_away(file, facts);
    if (const auto went = source_.PutAway(facts, failed)) {
      LogDebug("{} was {}", file.name, went->empty() ? "deleted" : "moved to " + *went);
      file.whereabouts = Whereabouts::kGone;
      file.moved_to = *went;
    }
  }
  file.to_put_away = false;
}

}  // namespace millrace
