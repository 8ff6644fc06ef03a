#include "engine/committer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/log.h"
#include "base/units.h"
#include "engine/made_files.h"
#include "engine/members.h"

namespace millrace {
namespace {

constexpr const char* kOutputsSlot = "outputs";
constexpr const char* kGatherersSlot = "gatherers";

std::string Summary(const LedgerEntry& file) {
  if (IsArchive(file)) {
    return file.name +
           (file.status == FileStatus::kFailed ? " failed: " + file.error : " completed, with all its members");
  }
  const Totals& totals = file.totals;
  std::string counts = fmt::format("{} read, {} delivered, {} filtered, {} rejected", totals.read(), totals.delivered,
                                   totals.filtered, totals.rejected);
  if (totals.rejected_results > 0) counts += fmt::format(", and {} results rejected", totals.rejected_results);
  if (totals.withdrawn > 0) counts += fmt::format(", and {} withdrawn", totals.withdrawn);
  if (file.status == FileStatus::kFailed) return fmt::format("{} failed ({}): {}", file.name, counts, file.error);
  if (file.role == Role::kGrowing) return fmt::format("{} so far: {}", file.name, counts);
  return fmt::format("{} completed: {} ({} in {})", file.name, counts, FormatSize(file.position.offset),
                     FormatDuration(std::max<Duration>(file.finished - file.started, Duration::zero())));
}

// The records in an open group count as delivered, so a step that has some cannot leave the flow unremarked.
void TrackGatherers(const Run& run, Commit& commit) {
  Value names = Value::Array();
  for (const Node& node : run.flow.nodes) {
    if (node.Is(StepKind::kSumsUp)) names.Append(node.name);
  }
  const Value former = run.store->Slot(kGatherersSlot);
  for (const Value& name : former.items()) {
    if (std::ranges::find(names.items(), name) != names.items().end()) continue;
    bool has_groups = false;
    run.store->ForEachStepEntry(name.text(), 0, [&](auto /*key*/, auto /*value*/) { has_groups = true; });
    if (!has_groups) continue;
    LogWarning(
        "the step {} is gone, and the records in its open groups have reached no sink; try: put it back under that "
        "name with within: file, and they end with the next file",
        name.text());
    names.Append(name);
  }
  if (!std::ranges::equal(names.items(), former.items())) commit.slots.emplace_back(kGatherersSlot, names);
}

}  // namespace

void Committer::Recover() {
  const bool mid_file = std::ranges::any_of(run_.store->Unsettled(), [](const LedgerEntry& file) {
    return file.status == FileStatus::kRunning && file.whereabouts == Whereabouts::kInSource && !IsArchive(file);
  });
  const Value slots = CheckFormerOutputs();
  const std::string token = run_.store->Token();
  for (const auto& [slot, output] : graph_.outputs()) {
    receipts_.push_back(run_.store->Slot(slot));
    output->Recover(
        {receipts_.back(), mid_file, run_.options.spool, Hex(Checksum(token + slot)), &run_.stop, run_.store->lane()});
  }
  // Before an output is written to, the state must know where it stood.
  Job opening{.staged = StageAll(false)};
  if (slots != run_.store->Slot(kOutputsSlot)) opening.commit.slots.emplace_back(kOutputsSlot, slots);
  TrackGatherers(run_, opening.commit);
  Perform(opening);
}

// Returns the slots of the present ones.
Value Committer::CheckFormerOutputs() const {
  Value slots = Value::Array();
  for (const Graph::NamedOutput& named : graph_.outputs()) slots.Append(named.slot);
  const Value former = run_.store->Slot(kOutputsSlot);
  for (const Value& slot : former.items()) {
    if (std::ranges::find(slots.items(), slot) != slots.items().end()) continue;
    if (run_.store->Slot(slot.text())["settled"] == Value(false)) throw ChangedAfterACrash("the " + slot.text());
  }
  return slots;
}

void Committer::Settle() {
  Job last{.staged = StageAll(true)};
  Perform(last);
}

template <typename Condition>
void Committer::Await(std::unique_lock<std::mutex>& lock, Condition condition) {
  changed_.wait(lock, [&] { return condition() || conveyor_.halted(); });
  if (!condition()) throw Conveyor::Halted();
}

void Committer::NoticeHalt() {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

void Committer::Serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return job_ || retired_; });
    if (!job_) return;
    lock.unlock();
    Perform(*job_);
    lock.lock();
    job_.reset();
    --due_;
    changed_.notify_all();
  }
}

void Committer::Retire() {
  const std::lock_guard lock(mutex_);
  retired_ = true;
  changed_.notify_all();
}

void Committer::AwaitIdle() {
  std::unique_lock lock(mutex_);
  Await(lock, [&] { return due_ == 0; });
}

void Committer::Submit(std::vector<std::shared_ptr<OpenFile>> finished, Commit commit, bool closing) {
  std::unique_lock lock(mutex_);
  Await(lock, [&] { return !job_; });
  job_ = {std::move(finished), std::move(commit), StageAll(closing)};
  decided_ = false;
  changed_.notify_all();
  if (authority_.has_destinations()) Await(lock, [&] { return decided_; });
}

std::vector<std::unique_ptr<Staged>> Committer::StageAll(bool closing) {
  std::vector<std::unique_ptr<Staged>> staged;
  for (const Graph::NamedOutput& named : graph_.outputs()) staged.push_back(named.output->Stage(closing));
  return staged;
}

void Committer::Perform(Job& job) {
  const Instant start = Now();
  for (size_t i = 0; i < job.staged.size(); ++i) {
    if (!job.staged[i]) continue;
    Value receipt = job.staged[i]->Prepare();
    if (receipt != receipts_[i]) job.commit.slots.emplace_back(graph_.outputs()[i].slot, receipt);
    receipts_[i] = std::move(receipt);
  }
  for (const auto& file : job.finished) job.commit.files.push_back(file->entry);

  const bool has_files = !job.commit.files.empty();
  // An idle node, too, must find out that it has lost its lane.
  if (Lane* lane = run_.store->lane(); lane != nullptr && job.commit.empty()) lane->Check();
  authority_.Decide(std::move(job.commit));
  if (has_files) ++run_.commits_of_files;
  {
    const std::lock_guard lock(mutex_);
    decided_ = true;
    changed_.notify_all();
  }

  for (const auto& staged : job.staged) {
    if (staged) staged->Publish();
  }
  if (has_files) run_.monitor().CountCommit(Now() - start);
  for (const auto& file : job.finished) {
    Report(*file);
    if (file->entry.to_put_away) custody_.Finished(file->entry);
  }
  custody_.PutAwayFinished();
}

void Committer::Report(const OpenFile& file) {
  const LedgerEntry& entry = file.entry;
  const bool failed = entry.status == FileStatus::kFailed;
  if (file.superseded) return LogWarning("{}: {}", entry.name, entry.error);
  if (failed) run_.failed = true;
  const bool goes_on = entry.role == Role::kGrowing || IsTick(entry);
  if (failed || (!goes_on && !IsArchive(entry) && !file.replay)) run_.monitor().CountFile(failed);
  const bool has_rejects = entry.totals.rejected + entry.totals.rejected_results > file.rejected_before;
  if (has_rejects) run_.rejected = true;
  const bool is_routine = goes_on && !has_rejects && (IsTick(entry) || (!run_.options.once && !run_.flow.summary));
  Log(failed       ? LogLevel::kError
      : is_routine ? LogLevel::kDebug
                   : LogLevel::kInfo,
      run_.flow.summary ? run_.flow.summary(entry) : Summary(entry));

  const std::optional<LedgerEntry>& before = file.predecessor;
  if (!failed && before && before->status == FileStatus::kCompleted && entry.position.offset > 0 &&
      before->position.offset == entry.position.offset && before->fingerprint.whole == entry.fingerprint.whole) {
    LogWarning("{} has the same content as the last file of that name; it came again, so it was delivered again",
               entry.name);
  }
}

}  // namespace millrace
