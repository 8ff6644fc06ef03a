// A followed file is read in stretches, each up to the size that a scan saw, and each a scope of its own. Scans happen
// only when every stretch is committed, so the ledger is then the whole truth.

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "base/checksum.h"
#include "base/log.h"
#include "engine/intake.h"
#include "engine/rotation.h"
#include "engine/rotation_names.h"
#include "format/sequel.h"
#include "state/saved_time.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

using State = Sighting::State;

class FollowingIntake final : public Intake {
 public:
  FollowingIntake(Run& run, Source& source, Custody& custody, Authority& authority)
      : Intake(run, source, custody, authority), following_(*run.flow.source.follow) {}

  std::optional<Admission> Next() override {
    if (!std::exchange(started_, true)) Start();
    while (!queue_.empty() && !run_.stop.requested()) {
      const Stretch stretch = std::move(queue_.front());
      queue_.pop_front();
      const LedgerEntry& file = files_.at(stretch.id);
      try {
        return Admit(file, stretch);
      } catch (const Error& error) {
        if (error.fault() == Fault::kDenied && file.status != FileStatus::kRunning) {
          Refuse(file.name, error);
          continue;
        }
        if (error.fault() != Fault::kChanged && error.fault() != Fault::kNotFound) throw;
        // Steps and sinks may have it open, or it may hold older records than the next.
        queue_.clear();
        must_scan_ = true;
      }
    }
    return std::nullopt;
  }

  void Look(Duration patience) override {
    // A writer that never stops would otherwise have a commit for each of its writes.
    if (!must_scan_ && Now() < resting_until_ && !run_.stop.Sleep(resting_until_ - Now())) return;
    const Duration until_due = std::clamp<Duration>(next_due_ - WallNow(), Duration::zero(), patience);
    const Source::Wake wake = must_scan_ ? Source::Wake::kPoll : source_.AwaitChange(until_due, run_.stop);
    const bool is_due = wake == Source::Wake::kPoll || WallNow() >= next_due_;
    if (wake == Source::Wake::kNothing && !is_due) return;
    resting_until_ = Now() + std::min<Duration>(run_.flow.commit_every / 2, std::chrono::milliseconds(200));
    Refresh();
    if (is_due || !ScanWritten()) Scan();
  }

  bool IsThrough() override {
    must_scan_ = run_.rescan.exchange(false) || must_scan_;
    return run_.options.once && !must_scan_ && !expecting_ && queue_.empty();
  }

 private:
  struct Stretch {
    int64_t id;
    FileStat stat;
    bool is_last = false;  // The file has gone quiet.
    Glimpse top;           // If no record of it has been read.
  };

  void Start() {
    token_ = run_.store->Token();
    source_.Start(token_, run_.store->lane() != nullptr);
    std::unordered_map<std::string, int64_t> from_before;  // The flow did not always follow.
    run_.store->ForEachFile([&](const LedgerEntry& file) {
      highest_id_ = file.id;
      LedgerEntry& kept = files_[file.id] = file;
      if (file.to_put_away && !custody_.Claim(file.name)) custody_.Finished(file);
      if (file.role != Role::kNone || file.whereabouts == Whereabouts::kGone) return;
      files_.erase(std::exchange(from_before[file.name], file.id));
      kept.role = Role::kGrowing;
      kept.first_name = file.name;
      if (file.status == FileStatus::kSkipped) AdoptAsBacklog(kept);
    });
    must_scan_ = true;
  }

  void AdoptAsBacklog(LedgerEntry& file) const {
    const Location location = source_.Locate(file.name);
    if (!location.storage->Stat(location.path)) return;
    const uint64_t window = std::min<uint64_t>(file.stat.size, Fingerprint::kWindow);
    file.role = Role::kBacklog;
    file.position.offset = file.stat.size;
    file.fingerprint = {.head = Checksum(ReadRange(location, 0, window)),
                        .tail = Checksum(ReadRange(location, file.stat.size - window, window))};
  }

  // Takes back the entries that delivery and custody have had.
  void Refresh() {
    std::erase_if(lent_, [&](int64_t id) {
      const std::optional<LedgerEntry> file = run_.store->File(id);
      if (file) files_[id] = *file;
      return !file || !file->to_put_away;
    });
  }

  // Costs nothing for the files that are idle. Returns false if it takes a whole scan to tell what has happened.
  bool ScanWritten() {
    const std::optional<std::vector<Sighting>> written = source_.ScanWritten();
    if (!written) return false;
    for (const Sighting& place : *written) {
      const auto id = ids_.find(place.name);
      if (id == ids_.end()) {
        if (place.state == State::kIgnored && WithoutRotationSuffix(place.name) == place.name) continue;
        return false;
      }
      const LedgerEntry& file = files_.at(id->second);
      if (file.role != Role::kGrowing || file.position.records == 0 || file.to_put_away ||
          file.whereabouts == Whereabouts::kGone || place.state != State::kReady ||
          place.stat.identity != file.stat.identity || place.stat.size < file.stat.size) {
        return false;
      }
      Schedule(file, place);
    }
    PutRotationsFirst();
    return true;
  }

  void Scan() {
    must_scan_ = expecting_ = false;
    next_due_ = WallNow() + following_.forget_after;
    queue_.clear();
    const std::vector<Sighting> listing = source_.Scan();
    const Value begun = run_.store->Slot(kBegunSlot);
    const bool has_begun = !begun.is_null();
    Newcomers newcomers{.are_backlog = run_.flow.source.skip_existing && !has_begun};
    if (begun.type() == Value::Type::kNumber) newcomers.rotated_since = LoadTime(begun);
    Reconciliation found;
    try {
      found = Reconcile(files_, listing, source_, newcomers);
    } catch (const Error& error) {
      if (error.fault() != Fault::kChanged && error.fault() != Fault::kNotFound) throw;
      return ScanAgainSoon();
    }
    // A listing that is taken during a rotation can miss a file, so a loss needs a second look.
    const auto is_lost = [](const LedgerEntry& file) {
      return file.whereabouts == Whereabouts::kGone && IsWanted(file);
    };
    if (std::ranges::any_of(found.changed, is_lost) && !std::exchange(suspects_loss_, true)) return ScanAgainSoon();
    suspects_loss_ = false;
    Record(found, listing, has_begun);

    ids_.clear();
    origins_.clear();
    std::vector<Stretch> part_way;
    for (const auto& [id, file] : files_) {
      const auto place = found.places.find(id);
      if (file.to_put_away) lent_.insert(id);
      if (place != found.places.end()) ids_[file.name] = id;
      origins_.insert(file.first_name);
      if (file.status == FileStatus::kRunning) {
        part_way.push_back({id, place == found.places.end() ? FileStat() : place->second->stat});
      } else if (place != found.places.end() && IsWanted(file)) {
        Schedule(file, *place->second);
      }
    }
    PutRotationsFirst();
    HoldBackFirstStretches();
    queue_.insert(queue_.begin(), part_way.begin(), part_way.end());
    Explain(listing);
  }

  void ScanAgainSoon() { must_scan_ = run_.stop.Sleep(std::chrono::milliseconds(20)); }

  // They hold the older records, even where the ledger has known the live file for longer.
  void PutRotationsFirst() {
    const auto name_of = [&](const Stretch& stretch) -> const std::string& { return files_.at(stretch.id).name; };
    const auto live = std::ranges::stable_partition(queue_, [&](const Stretch& stretch) {
      const std::string origin(WithoutRotationSuffix(name_of(stretch)));
      return origin != name_of(stretch) && (ids_.contains(origin) || origins_.contains(origin));
    });
    std::ranges::stable_sort(queue_.begin(), live.begin(), {},
                             [&](const Stretch& stretch) { return RotationOrder(name_of(stretch), stretch.stat); });
  }

  // A listing takes time, and so can show the new file of a rotation without the end of the old one. But whatever came
  // before a file's first bytes is in any listing that is taken after they were seen. So a file waits for such a
  // listing before it is begun, and with it all that is queued behind it.
  void HoldBackFirstStretches() {
    const auto earlier = std::exchange(glimpses_, {});
    auto first_held = queue_.end();
    for (auto stretch = queue_.begin(); stretch != queue_.end(); ++stretch) {
      const LedgerEntry& file = files_.at(stretch->id);
      if (file.position.records > 0 || stretch->stat.size <= file.position.offset) continue;
      const auto seen = earlier.find(file.id);
      const Location location = source_.Locate(file.name);
      try {
        const bool is_confirmed = seen != earlier.end() && seen->second.Fits(location);
        stretch->top = glimpses_[file.id] = is_confirmed ? seen->second : Glimpse::Of(location, Fingerprint::kWindow);
        if (is_confirmed) continue;
      } catch (const Error& error) {
        if (error.fault() == Fault::kDenied) continue;  // Which Next reports.
        if (error.fault() != Fault::kChanged && error.fault() != Fault::kNotFound) throw;
      }
      first_held = std::min(first_held, stretch);
    }
    constexpr int kMostHolds = 10;  // Under `once`, which must end although new files keep coming.
    if (first_held == queue_.end() || (run_.options.once && ++holds_ > kMostHolds)) return;
    queue_.erase(first_held, queue_.end());
    must_scan_ = true;
  }

  // Commits what a scan has found, and drops the files that have been gone for long.
  void Record(Reconciliation& found, const std::vector<Sighting>& listing, bool has_begun) {
    Commit commit{.files = std::move(found.changed)};
    if (!has_begun) commit.slots = {{kBegunSlot, SaveTime(WallNow())}};
    std::unordered_map<std::string_view, const Sighting*> by_name;
    for (LedgerEntry& file : commit.files) {
      if (file.id == 0) {
        for (size_t i = by_name.size(); i < listing.size(); ++i) by_name.emplace(listing[i].name, &listing[i]);
        highest_id_ = file.id = run_.store->NewFileId();
        file.key = Hex(Checksum(fmt::format("{} {}", token_, file.id)));
        found.places[file.id] = by_name.at(file.name);
      }
      files_[file.id] = file;
    }
    std::erase_if(files_, [&](const auto& entry) {
      const LedgerEntry& file = entry.second;
      // The highest id stays, so that it is never given out again.
      const bool is_forgotten = file.whereabouts == Whereabouts::kGone && file.status != FileStatus::kRunning &&
                                file.id != highest_id_ && WallNow() - file.finished > following_.forget_after;
      if (is_forgotten) commit.forgotten.push_back(file.id);
      return is_forgotten;
    });
    if (!commit.empty()) authority_.Apply(commit);
    for (const std::string& news : found.news) LogInfo("{}", news);
    for (const std::string& gap : found.gaps) LogWarning("{}", gap);
  }

  void Schedule(const LedgerEntry& file, const Sighting& place) {
    expecting_ = expecting_ || (place.state == State::kSettling && !caught_up_.contains(file.id));
    if (place.state == State::kSettling || place.state == State::kWaiting) return;
    const bool has_more = place.stat != file.stat || MayWorkNow(file, run_.flow);
    bool is_quiet = false;
    if (following_.finish_after && (has_more || (file.role == Role::kGrowing && file.status != FileStatus::kFailed))) {
      // A server's clock is not ours.
      const bool is_local = source_.Locate(file.name).storage->is_local();
      const WallTime due = (is_local   ? place.stat.modified
                            : has_more ? WallNow()
                                       : file.finished) +
                           *following_.finish_after;
      is_quiet = due <= WallNow();
      if (!is_quiet) next_due_ = std::min(next_due_, due);
    }
    if (has_more || is_quiet) queue_.push_back({file.id, place.stat, is_quiet});
  }

  void Explain(const std::vector<Sighting>& listing) {
    std::map<std::string, Notice> notices;
    for (const Sighting& file : listing) {
      const auto refusal = refused_.find(file.name);
      if (refusal != refused_.end()) {
        notices[file.name] = {file.name, false, refusal->second};
      } else if (ids_.contains(file.name)) {
        continue;
      } else if (file.state != State::kReady) {
        notices[file.name] = {file.name, file.state == State::kIgnored, file.why};
        expecting_ = expecting_ || file.state == State::kSettling;
      } else if (IsCompressedName(file.name)) {
        notices[file.name] = {file.name, true, "a compressed file cannot be followed"};
        if (!notices_ || !notices_->contains(file.name)) LogInfo("{} is left: {}", file.name, notices[file.name].why);
      }
    }
    std::erase_if(refused_, [&](const auto& refusal) { return !notices.contains(refusal.first); });
    PublishNotices(std::move(notices));
  }

  void Refuse(const std::string& name, const Error& error) {
    run_.failed = true;
    if (std::exchange(refused_[name], error.Describe()).empty()) LogError("{} has to wait: {}", name, error.Describe());
  }

  Admission Admit(const LedgerEntry& known, const Stretch& stretch) {
    const std::shared_ptr<OpenFile> file =
        Open(known, source_.Locate(known.name), known.status == FileStatus::kRunning);
    Admission admission{file};
    if (known.whereabouts == Whereabouts::kGone) {
      file->superseded = true;
      admission.failure.emplace(Fault::kBadFile, known.error.empty() ? "it was forgotten part-way" : known.error);
    } else {
      admission.bytes = OpenStretch(*file, stretch);
    }
    file->scope.facts = FactsOf(file->entry, file->location);
    file->scope.facts.name = known.first_name;
    file->rejected_before = known.totals.rejected + known.totals.rejected_results;
    lent_.insert(known.id);
    glimpses_.erase(known.id);
    refused_.erase(known.name);
    if (run_.options.once && !file->scope.resumed) caught_up_.insert(known.id);
    must_scan_ = must_scan_ || file->scope.resumed;  // It may have gone quiet.
    return admission;
  }

  std::unique_ptr<FileBytes> OpenStretch(OpenFile& file, const Stretch& stretch) {
    LedgerEntry& entry = file.entry;
    if (stretch.stat.size < entry.position.offset || !file.ReadEnds()) {
      throw Error(Fault::kChanged, entry.name + " has been rotated");
    }
    if (entry.role == Role::kBacklog) PassBacklog(file);
    if (entry.status == FileStatus::kRunning) {
      entry.resumed_from_byte = entry.position.offset;
      entry.resumed_from_record = entry.position.records;
      LogInfo("{} resumes at byte {}, after {} records", entry.name, entry.position.offset, entry.position.records);
    }
    entry.status = FileStatus::kRunning;
    entry.error.clear();
    entry.role = stretch.is_last ? Role::kQuiet : Role::kGrowing;
    entry.stat = stretch.is_last ? RequireStillQuiet(file, stretch.stat) : stretch.stat;
    if (entry.position.records == 0) FindStart(file, *BytesOf(file, stretch));
    return BytesOf(file, stretch);
  }

  // Returns the file's own stat, since a listing can have coarser times.
  static FileStat RequireStillQuiet(const OpenFile& file, const FileStat& listed) {
    const std::optional<FileStat> now = file.location.storage->Stat(file.location.path);
    if (now && now->size == listed.size && now->version == listed.version) return *now;
    throw Error(Fault::kChanged, file.entry.name + " is no longer quiet");
  }

  static std::unique_ptr<FileBytes> BytesOf(const OpenFile& file, const Stretch& stretch) {
    const LedgerEntry& entry = file.entry;
    const uint64_t offset = entry.position.offset;
    return entry.role == Role::kQuiet
               ? std::make_unique<FileBytes>(entry.name, file.location, entry.stat, offset)
               : std::make_unique<FileBytes>(entry.name, file.location, entry.stat, offset, file.tail, stretch.top);
  }

  // A hole that is passed over still counts in the fingerprint.
  void FindStart(OpenFile& file, FileBytes& bytes) const {
    constexpr uint64_t kPiece = 1 << 20;
    Position& position = file.entry.position;
    const Position start = FindSequelStart(OptionsFor(file.entry, run_.flow), file.entry.name, bytes, position);
    if (start.offset > position.offset) {
      LogInfo("{} starts with {} NUL bytes, which are passed over", file.entry.name, start.offset);
    }
    Block hole;
    hole.file = std::make_shared<Block::File>();
    while (position.offset < start.offset) {
      hole.Clear();
      hole.text.Append(std::string(std::min(kPiece, start.offset - position.offset), '\0'));
      hole.start = hole.end = position;
      hole.end.offset += hole.text.size();
      file.Advance(hole, true);
    }
    position = start;
  }

  // Only a reader can tell where the last whole record of the backlog ends, and what the header is.
  void PassBacklog(OpenFile& file) const {
    LedgerEntry& entry = file.entry;
    FileStat backlog = entry.stat;
    backlog.size = entry.position.offset;
    entry.position = {};
    entry.fingerprint = {};
    file.head = file.tail = "";
    FileBytes bytes(entry.name, file.location, backlog, 0, "");
    FindStart(file, bytes);
    BlockReader reader(OptionsFor(entry, run_.flow), entry.name, bytes, entry.position, run_.flow.limits);
    Block block;
    while (!block.last) {
      if (run_.stop.requested()) throw Error(Fault::kChanged, "the run was stopped");
      reader.Next(block);
      file.Advance(block, true);
    }
    bytes.RequireUnchanged(true);
  }

  const Following following_;
  bool started_ = false;
  std::string token_;

  FollowedFiles files_;
  std::unordered_map<std::string, int64_t> ids_;  // Of those that are in the source, by name.
  std::unordered_set<std::string> origins_;       // Their first names, which no file has for a moment in a rotation.
  std::unordered_set<int64_t> lent_;              // Their entries in files_ are out of date.
  int64_t highest_id_ = 0;

  std::deque<Stretch> queue_;
  std::unordered_map<int64_t, Glimpse> glimpses_;  // Of the files that the last scan found to be begun.
  int holds_ = 0;
  std::unordered_set<int64_t> caught_up_;  // Under `once`, which must end although writers go on.
  std::unordered_map<std::string, std::string> refused_;
  bool must_scan_ = false;
  bool suspects_loss_ = false;
  bool expecting_ = false;  // A file is settling.
  WallTime next_due_;       // When a file will have been quiet for long enough.
  Instant resting_until_;
};

}  // namespace

std::unique_ptr<Intake> MakeFollowingIntake(Run& run, Source& source, Custody& custody, Authority& authority) {
  return std::make_unique<FollowingIntake>(run, source, custody, authority);
}

}  // namespace millrace
