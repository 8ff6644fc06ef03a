#include "engine/replay_intake.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace millrace {
namespace {

// The intake of the inputs never meets a replay in the ledger that is not settled: it starts only after those that a
// crash has left are over, and before any other begins.
class ReplayIntake final : public Intake {
 public:
  ReplayIntake(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody, Authority& authority)
      : Intake(run, source, custody, authority),
        inputs_(std::move(inputs)),
        queue_(run.flow, run.options.spool, run.store->lane() != nullptr) {}

  std::optional<Admission> Next() override {
    if (!std::exchange(started_, true)) {
      if (std::optional<Admission> resumed = Recover()) return resumed;
    }
    if (IsRecovering()) return std::nullopt;
    if (inputs_started_ && !input_is_open_) {
      if (std::optional<Admission> job = NextJob()) return job;
    }
    if (!WantsInputs()) return std::nullopt;
    inputs_started_ = true;
    std::optional<Admission> input = inputs_->Next();
    if (input && input->file->scope.resumed) input_is_open_ = false;
    return input;
  }

  void Look(Duration patience) override {
    if (IsRecovering()) {
      run_.stop.Sleep(std::chrono::milliseconds(50));
    } else if (inputs_started_ && WantsInputs()) {
      inputs_->Look(patience);
    }
  }

  bool IsThrough() override {
    if (IsRecovering()) return run_.options.once && run_.failed;
    if (!inputs_started_) return false;
    const bool has_no_inputs = !WantsInputs() || inputs_->IsThrough();
    return has_no_inputs && (input_is_open_ || (has_looked_ && keys_.empty()));
  }

 private:
  bool WantsInputs() const { return !run_.options.only_replays || !inputs_started_ || input_is_open_; }

  std::optional<Admission> Recover() {
    std::optional<Admission> resumed;
    for (LedgerEntry& file : run_.store->Unsettled()) {
      const bool is_running = file.status == FileStatus::kRunning;
      if (NonceOf(file).empty()) {
        input_is_open_ = input_is_open_ || is_running;
        continue;
      }
      custody_.Claim(file.name);  // In a cluster the lane has kept its claim, so it cannot be refused.
      recovered_.push_back(file.name);
      if (is_running) {
        resumed = Resume(std::move(file));
      } else {
        custody_.Finished(std::move(file));
      }
    }
    return resumed;
  }

  bool IsRecovering() {
    std::erase_if(recovered_, [&](const std::string& name) { return !custody_.Has(name); });
    return !recovered_.empty();
  }

  std::optional<Admission> NextJob() {
    if (keys_.empty() && Now() >= next_look_ && run_.host == nullptr) {
      next_look_ = Now() + std::chrono::milliseconds(run_.store->lane() != nullptr ? 2000 : 200);
      keys_ = queue_.Keys();
      std::ranges::reverse(keys_);
    }
    has_looked_ = true;
    while (!keys_.empty() && !run_.stop.requested()) {
      const std::string key = std::move(keys_.back());
      keys_.pop_back();
      if (std::optional<Admission> admission = Admit(key)) return admission;
    }
    return std::nullopt;
  }

  std::optional<Admission> Admit(const std::string& key) {
    const std::optional<ReplayJob> listed = queue_.Head(key);
    if (!listed) return std::nullopt;
    const std::string name = listed->LedgerName();
    if (custody_.Has(name) || custody_.Claim(name)) return std::nullopt;
    const std::optional<ReplayJob> job = queue_.Head(key);  // It may have been finished just before the claim.
    const Location file = queue_.Locate(key);
    const std::optional<FileStat> stat = file.storage->Stat(file.path);
    if (!job || !stat) {
      custody_.Release(name);
      return std::nullopt;
    }
    LedgerEntry entry{.id = run_.store->NewFileId(), .name = name, .stat = {.size = stat->size}, .started = WallNow()};
    entry.notes.Set("replay", Value::Object({{"key", key}, {"nonce", job->nonce}}));
    return OpenJob(std::move(entry), job, false);
  }

  Admission Resume(LedgerEntry entry) const {
    std::optional<ReplayJob> job = queue_.Head(KeyOf(entry));
    if (entry.whereabouts == Whereabouts::kGone || (job && job->nonce != NonceOf(entry))) job.reset();
    entry.whereabouts = Whereabouts::kInSource;
    entry.resumed_from_byte = entry.position.offset;
    entry.resumed_from_record = entry.position.records;
    LogInfo("{} resumes after {} records", entry.name, entry.position.records);
    return OpenJob(std::move(entry), job, true);
  }

  Admission OpenJob(LedgerEntry entry, const std::optional<ReplayJob>& job, bool resumed) const {
    const Location location = queue_.Locate(KeyOf(entry));
    Admission admission{Open(std::move(entry), location, resumed)};
    OpenFile& file = *admission.file;
    file.scope.facts.is_replay = true;
    if (!job) {
      admission.failure.emplace(Fault::kBadFile, "it was forgotten or deleted part-way", "ask for the replay again");
      return admission;
    }
    file.scope.facts = job->facts;
    file.scope.reject_file = job->reject_file;
    try {
      file.replay = std::make_shared<Replay>(Replay{*job, Passage(run_.flow, job->route)});
    } catch (const Error& error) {
      file.replay = std::make_shared<Replay>(Replay{*job, Passage(run_.flow, {})});
      admission.failure = error;
    }
    return admission;
  }

  const std::unique_ptr<Intake> inputs_;
  const ReplayQueue queue_;

  bool started_ = false;
  std::vector<std::string> recovered_;  // Replays that the last run left, until they have been put away.
  bool inputs_started_ = false;
  bool input_is_open_ = false;  // The last run left one part-way, and nothing may come before it.

  std::vector<std::string> keys_;  // Of the last look, in reverse.
  bool has_looked_ = false;
  Instant next_look_;
};

}  // namespace

std::unique_ptr<Intake> AddReplays(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody,
                                   Authority& authority) {
  return std::make_unique<ReplayIntake>(std::move(inputs), run, source, custody, authority);
}

ReplayReader::ReplayReader(const Run& run, const OpenFile& file, BlockLimits limits)
    : flow_(run.flow),
      job_(file.replay->job),
      limits_(limits),
      position_(file.entry.position),
      spent_(*run.store, job_),
      lines_(file.location, position_.offset) {}

void ReplayReader::Next(Parcel& parcel) {
  Block& block = parcel.block;
  block.Clear();
  block.start = position_;
  try {
    Fill(parcel);
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadFile && error.fault() != Fault::kBadRecord) throw;
    block.failure.emplace(Fault::kBadFile, error.what(), error.hint());
    block.last = true;
    block.records.resize(parcel.recalled.size());
  }
  block.end = position_;
}

void ReplayReader::Fill(Parcel& parcel) {
  Block& block = parcel.block;
  if (!rereader_) {
    const bool holds_rows = !job_.route.from.empty();
    rereader_.emplace(
        holds_rows ? ReadOptions{.format = InputFormat::kJson} : OptionsFor({.first_name = job_.facts.name}, flow_),
        job_.facts.name, holds_rows ? "" : Unsealed(job_.context, flow_));
  }
  rereader_->Begin(block);
  for (size_t taken = 0;; ++taken) {
    const bool is_full = taken >= limits_.records || block.text.size() >= limits_.bytes;
    if (is_full && position_.records % limits_.multiple == 0) return;
    const std::optional<SourceRecord> line = lines_.Next();
    block.last = !line;
    if (!line) return;
    if (line->offset > 0) {
      // In a job, a record's number is that of its line in the reject file.
      TracedRecord record = DecodeJobRecord(line->raw);
      if (!spent_.Has(record.number)) {
        rereader_->Add(block, record, ObstacleTo(record));
        if (record.ends_line != 0) spent_.Add(record.ends_line);
        record.number = ++position_.records;
        parcel.recalled.push_back(std::move(record));
      }
    }
    position_.offset = line->offset + line->raw.size() + 1;
  }
}

std::string ReplayReader::ObstacleTo(const TracedRecord& record) const {
  if (!record.is_whole) {
    return R"(only a piece of the record was kept; try: put all of it in "raw", and remove "cut" from this line)";
  }
  for (const Value& part : record.parts) {
    for (const Value::Member& at : part.members()) {
      const auto node = std::ranges::find(flow_.nodes, at.name, &Node::name);
      if (node != flow_.nodes.end() && node->Is(StepKind::kSplits)) continue;
      return fmt::format(
          "some of the items that {} made of it were delivered, and the flow no longer has that step; "
          "try: give its name to the one that took its place",
          Quoted(at.name));
    }
  }
  return "";
}

}  // namespace millrace
