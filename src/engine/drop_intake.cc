#include <fmt/core.h>

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "base/checksum.h"
#include "base/log.h"
#include "engine/intake.h"
#include "engine/members.h"
#include "engine/screening.h"

namespace millrace {
namespace {

using State = Sighting::State;

uint64_t Digest(const Sighting& file) {
  const FileStat& stat = file.stat;
  return Checksum(fmt::format("{} {} {} {} {}", stat.size, stat.modified.time_since_epoch().count(), stat.identity,
                              stat.version, file.marker));
}

size_t AllowanceOfAPoll(const Run& run) {
  return run.options.once || run.flow.source.files_per_poll == 0 ? SIZE_MAX : run.flow.source.files_per_poll;
}

// Each chunk of a whole file may have told of its size, its time and the number of its chunks.
bool ChunksWouldDiffer(const LedgerEntry& file, const FileStat& now, const Flow& flow) {
  const Position& at = file.position;
  return flow.whole_files && flow.read.format == InputFormat::kBytes &&
         (now.size != file.stat.size || now.modified != file.stat.modified ||
          at.offset != std::min(at.records * flow.read.chunk_size, now.size));
}

class DropIntake final : public Intake {
 public:
  DropIntake(Run& run, Source& source, Custody& custody, Authority& authority)
      : Intake(run, source, custody, authority) {}

  std::optional<Admission> Next() override;
  void Look(Duration patience) override;
  bool IsThrough() override;

 private:
  void Start();
  void Scan();
  void Begin();
  bool IsSettled(const Sighting& file);
  bool HasOnlyAnOldMarker(const Sighting& file);

  std::optional<Admission> ResumeUnfinished();
  std::optional<Admission> Admit(const Sighting& file);
  std::optional<Admission> Examine(const Sighting& file, const Location& location);
  std::shared_ptr<OpenFile> NewFile(const Sighting& file, const Location& location, std::optional<LedgerEntry> before);

  bool started_ = false;
  std::string token_;
  std::optional<LedgerEntry> unfinished_;  // Steps and sinks have it open, so no other file may come before it.
  bool unfinished_is_ready_ = false;
  bool told_of_unfinished_ = false;

  std::deque<Sighting> queue_;
  bool must_scan_ = false;
  bool expecting_ = false;  // A file is settling.
  size_t allowance_ = 0;    // Files that may be started before the next poll.
  Instant resting_until_;

  std::unordered_map<std::string, uint64_t> settled_;     // Finished files that are kept, with a digest of their stat.
  std::unordered_map<std::string, std::string> refused_;  // Why files of the last scan could not be had.
};

void DropIntake::Start() {
  started_ = true;
  token_ = run_.store->Token();
  source_.Start(token_, run_.store->lane() != nullptr);
  for (LedgerEntry& file : run_.store->Unsettled()) {
    if (ArchiveOf(file)) continue;  // It goes on when its archive does.
    if (file.status == FileStatus::kRunning) {
      unfinished_ = std::move(file);
    } else if (!custody_.Claim(file.name)) {
      custody_.Finished(std::move(file));
    }
  }
  if (run_.store->Slot(kBegunSlot).is_null()) Begin();
  must_scan_ = run_.options.once || run_.owes_poll;
  if (run_.owes_poll) allowance_ = AllowanceOfAPoll(run_);
}

// On a flow's first run.
void DropIntake::Begin() {
  Lane* lane = run_.store->lane();
  if (lane != nullptr) ClaimOrWait(*lane, kBegunSlot, run_.stop);
  Commit commit{.slots = {{kBegunSlot, true}}};
  const bool skips = run_.flow.source.skip_existing && run_.store->Slot(kBegunSlot).is_null();
  for (const Sighting& file : skips ? source_.Scan() : std::vector<Sighting>()) {
    if (file.state == State::kIgnored) continue;
    commit.files.push_back(
        {.id = run_.store->NewFileId(), .name = file.name, .status = FileStatus::kSkipped, .stat = file.stat});
  }
  if (!commit.files.empty()) LogInfo("skipping the {} files that are already there", commit.files.size());
  authority_.Apply(commit);
  if (lane != nullptr) lane->Release(kBegunSlot);
}

bool DropIntake::IsThrough() {
  must_scan_ = run_.rescan.exchange(false) || must_scan_;
  const bool is_idle = !must_scan_ && !expecting_ && queue_.empty() && (!unfinished_ || !refused_.empty());
  if (is_idle) run_.owes_poll = false;
  if (!is_idle || !run_.options.once) return false;
  for (const auto& [name, notice] : notices_.value_or(std::map<std::string, Notice>())) {
    if (!notice.ignored && notice.why != kQueued && !refused_.contains(name))
      LogInfo("{} is left: {}", name, notice.why);
  }
  return true;
}

void DropIntake::Look(Duration patience) {
  if (Now() < resting_until_) {
    run_.stop.Sleep(std::min<Duration>(patience, resting_until_ - Now()));
    return;
  }
  const Source::Wake wake = must_scan_ ? Source::Wake::kChange : source_.AwaitChange(patience, run_.stop);
  if (wake == Source::Wake::kPoll || AllowanceOfAPoll(run_) == SIZE_MAX) allowance_ = AllowanceOfAPoll(run_);
  if (wake == Source::Wake::kPoll) run_.owes_poll = true;
  if (wake != Source::Wake::kNothing) Scan();
}

void DropIntake::Scan() {
  must_scan_ = expecting_ = false;
  // Taken first: a file that is put away during the listing must not look like a new one.
  const std::unordered_set<std::string> in_custody = custody_.Names();
  std::vector<Sighting> files = source_.Scan();
  if (run_.options.once && !run_.wanted) {
    run_.wanted.emplace();
    for (const Sighting& file : files) run_.wanted->insert(file.name);
  }

  queue_.clear();
  std::map<std::string, Notice> notices;
  std::unordered_map<std::string, uint64_t> settled;
  std::unordered_map<std::string, std::string> refused;
  unfinished_is_ready_ = true;
  for (Sighting& file : files) {
    if (in_custody.contains(file.name)) continue;
    if (auto refusal = refused_.extract(file.name)) refused.insert(std::move(refusal));
    if (unfinished_ && file.name == unfinished_->name) {
      unfinished_is_ready_ = file.state != State::kSettling;
      expecting_ = expecting_ || !unfinished_is_ready_;
      if (!unfinished_is_ready_ && !std::exchange(told_of_unfinished_, true)) {
        LogInfo("{} is part-way and still changing; the other files wait until it has settled", file.name);
      }
      if (!unfinished_is_ready_) continue;
    }
    if (IsSettled(file)) {
      settled.emplace(file.name, Digest(file));
      continue;
    }
    if (file.state == State::kReady && HasOnlyAnOldMarker(file)) {
      file.state = State::kWaiting;
      file.why = "it has changed, and its marker has not been written again";
    }
    const bool wanted = !run_.wanted || run_.wanted->contains(file.name);
    expecting_ = expecting_ || (wanted && file.state == State::kSettling);
    const bool ready = file.state == State::kReady;
    if (const auto refusal = refused.find(file.name); ready && refusal != refused.end()) file.why = refusal->second;
    if (!ready || !file.why.empty() || !wanted || !queue_.empty() || allowance_ == 0) {
      notices[file.name] = {file.name, file.state == State::kIgnored,
                            file.why.empty() ? std::string(kQueued) : file.why};
    }
    if (ready && wanted) queue_.push_back(std::move(file));
  }
  settled_ = std::move(settled);
  refused_ = std::move(refused);
  PublishNotices(std::move(notices));
}

bool DropIntake::IsSettled(const Sighting& file) {
  const auto known = settled_.find(file.name);
  return (known != settled_.end() && known->second == Digest(file)) ||
         Covers(run_.store->Latest(file.name), file.stat, file.marker, run_.flow);
}

bool DropIntake::HasOnlyAnOldMarker(const Sighting& file) {
  const std::optional<LedgerEntry> last = file.marker.empty() ? std::nullopt : run_.store->Latest(file.name);
  return last && last->status != FileStatus::kRunning && last->whereabouts == Whereabouts::kInSource &&
         last->marker == file.marker && !FailedItsChecksum(*last) &&
         (last->stat.size != file.stat.size || last->stat.modified != file.stat.modified);
}

std::optional<Admission> DropIntake::Next() {
  if (!started_) Start();
  if (unfinished_) return ResumeUnfinished();
  while (!queue_.empty() && allowance_ > 0 && Now() >= resting_until_ && !run_.stop.requested()) {
    const Sighting file = std::move(queue_.front());
    queue_.pop_front();
    if (std::optional<Admission> admission = Admit(file)) {
      --allowance_;
      resting_until_ = Now() + run_.flow.source.pause_between_files;
      return admission;
    }
  }
  return std::nullopt;
}

std::optional<Admission> DropIntake::ResumeUnfinished() {
  const std::string name = unfinished_->name;
  const Location location = source_.Locate(name);
  const bool forgotten = unfinished_->whereabouts == Whereabouts::kGone;
  const std::optional<FileStat> now = location.storage->Stat(location.path);
  // A scan tells a changed file that has settled from one that has not, and a lost file from a lost mount.
  if (!forgotten && now != unfinished_->stat && !std::exchange(unfinished_is_ready_, false)) {
    must_scan_ = must_scan_ || !expecting_;
    return std::nullopt;
  }

  std::shared_ptr<OpenFile> file = Open(*unfinished_, location, true);
  const bool starts_over = now && ChunksWouldDiffer(*unfinished_, *now, run_.flow);
  if (!forgotten && now && !starts_over && IsIntact(*file, *now, run_.flow)) {
    if (std::optional<std::string> refusal = custody_.Claim(name)) {
      if (refused_.insert_or_assign(name, *refusal).second) LogWarning("{} cannot be resumed yet: {}", name, *refusal);
      queue_.clear();
      return std::nullopt;
    }
    unfinished_.reset();
    std::erase_if(queue_, [&](const Sighting& queued) { return queued.name == name; });
    return GoOn(std::move(file), *now, "resumes at");
  }

  unfinished_.reset();
  queue_.clear();  // The next scan comes after the commit that closes this entry.
  must_scan_ = true;
  file->entry.whereabouts = Whereabouts::kGone;
  file->superseded = forgotten || now;
  file->entry.vanished = !file->superseded;
  const std::string_view what =
      forgotten     ? "was forgotten"
      : starts_over ? "has changed, or the size of a chunk has, so it is sent again from the top; the first try ended"
      : now         ? "no longer starts with the bytes that were read, so its checkpoint cannot "
                      "be trusted and it is read as a new file; the old one ended"
                    : "vanished";
  const Position& at = file->entry.position;
  Error failure(Fault::kBadFile, fmt::format("it {} at byte {}, after {} records", what, at.offset, at.records));
  return Admission{.file = std::move(file), .failure = std::move(failure)};
}

std::optional<Admission> DropIntake::Admit(const Sighting& file) {
  std::optional<std::string> refusal = custody_.Claim(file.name);
  bool is_error = false;
  if (!refusal) {
    try {
      return Examine(file, source_.Locate(file.name));
    } catch (const Error& error) {
      // One file that we may not read must not hold up the others. It is not at fault, so it stays where it is.
      if (error.fault() != Fault::kDenied && error.fault() != Fault::kNotFound) throw;
      custody_.Release(file.name);
      refusal = error.Describe();
      is_error = error.fault() == Fault::kDenied;
    }
  }
  if (*refusal == kOnAnotherNode) return std::nullopt;
  if (is_error) run_.failed = true;
  if (std::exchange(refused_[file.name], *refusal) != *refusal) {
    Log(is_error ? LogLevel::kError : LogLevel::kInfo, fmt::format("{} has to wait: {}", file.name, *refusal));
    must_scan_ = true;  // Which tells `status`.
  }
  return std::nullopt;
}

// The file is claimed. If it needs no reading, the claim is passed on or released.
std::optional<Admission> DropIntake::Examine(const Sighting& file, const Location& location) {
  const std::optional<FileStat> now = location.storage->Stat(location.path);
  std::optional<LedgerEntry> last = run_.store->Latest(file.name);
  // A listing can have coarser times than a look at one file.
  const bool as_listed = now && now->size == file.stat.size && now->version == file.stat.version;
  if (!as_listed || Covers(last, *now, file.marker, run_.flow)) {
    if (as_listed) settled_[file.name] = Digest(file);
    custody_.Release(file.name);
    must_scan_ = true;
    return std::nullopt;
  }

  if (const auto known = last && HasDelivered(*last) ? Open(*last, location, false) : nullptr;
      known && IsIntact(*known, *now, run_.flow)) {
    known->entry.marker = last->marker = file.marker;
    if (last->status == FileStatus::kCompleted && now->size == last->position.offset) {
      LogInfo("{} was written again with the same content, so it is not read again", file.name);
      last->stat = *now;
      last->to_put_away = true;
      custody_.Finished(std::move(*last));
      return std::nullopt;
    }
    // Under `commit: file` a file is all or nothing, so a longer one is another.
    if (!run_.flow.whole_files)
      return GoOn(
          known, *now,
          last->vanished ? "is back, and goes on from" : "has changed after its delivered part, and goes on from");
    LogWarning("{} has changed and is taken whole, so what was delivered of it is delivered again", file.name);
  }
  auto bytes = std::make_unique<FileBytes>(file.name, location, *now, 0);
  return Admission{NewFile({.name = file.name, .stat = *now, .marker = file.marker}, location, std::move(last)),
                   std::move(bytes)};
}

std::shared_ptr<OpenFile> DropIntake::NewFile(const Sighting& file, const Location& location,
                                              std::optional<LedgerEntry> before) {
  LedgerEntry entry{
      .id = run_.store->NewFileId(), .name = file.name, .stat = file.stat, .started = WallNow(), .marker = file.marker};
  // Not from the id: after a crash before its first commit, the id may go to another file.
  entry.key = Hex(Checksum(fmt::format("{} {} {} {} {}", token_, file.name, file.stat.size,
                                       file.stat.modified.time_since_epoch().count(), before ? before->id : 0)));
  std::shared_ptr<OpenFile> open = Open(std::move(entry), location, false);
  open->predecessor = std::move(before);
  return open;
}

}  // namespace

std::unique_ptr<Intake> MakeDropIntake(Run& run, Source& source, Custody& custody, Authority& authority) {
  return std::make_unique<DropIntake>(run, source, custody, authority);
}

}  // namespace millrace
