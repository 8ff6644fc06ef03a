#include "engine/delivery.h"

#include <algorithm>

#include "base/log.h"
#include "base/utf8.h"
#include "engine/checks.h"
#include "engine/made_files.h"
#include "engine/members.h"
#include "engine/replay.h"
#include "engine/screening.h"
#include "engine/unwrapped.h"

namespace millrace {
namespace {

Value HookRecord(const OpenFile& file) {
  const LedgerEntry& entry = file.entry;
  return Value::Object({{"file", AsUtf8(entry.name)},
                        {"uri", AsUtf8(file.scope.facts.uri)},
                        {"status", StatusName(entry.status)},
                        {"read", entry.totals.read()},
                        {"delivered", entry.totals.delivered},
                        {"filtered", entry.totals.filtered},
                        {"rejected", entry.totals.rejected},
                        {"rejected_at_parse", entry.totals.rejected_at_parse},
                        {"error", entry.error.empty() ? Value() : Value(entry.error)}});
}

Monitor::Counts CountsOf(const LedgerEntry& file) {
  return {file.totals.delivered, file.totals.filtered, file.totals.rejected, file.position.offset};
}

}  // namespace

void Delivery::Deliver(Parcel& parcel, Walker& walker) {
  if (parcel.counts()) {
    if (parcel.first) Begin(parcel.file);
    const Monitor::Counts before = CountsOf(file_->entry);
    Write(parcel, 0);
    tally_.Count(parcel.block, parcel.lineage, file_->entry.totals);
    Advance(parcel);
    run_.monitor().Count(CountsOf(file_->entry) - before);
  }
  if (parcel.counts() && parcel.block.last) {
    Finish(parcel, walker);
  } else {
    walker.RunHooks(parcel, nullptr);
  }
  if (parcel.archive) CloseArchive(parcel.archive);
  if (parcel.barrier) StartCommit(parcel);
}

Progress Delivery::progress() {
  const std::lock_guard lock(progress_mutex_);
  return progress_;
}

void Delivery::Begin(const std::shared_ptr<OpenFile>& file) {
  file_ = file;
  archive_ = file->archive;
  tally_.Restore(file->entry.held);
  authority_.BeginFile();
  for (const Graph::NamedOutput& named : graph_.outputs()) named.output->BeginFile(file->scope);
  const std::lock_guard lock(progress_mutex_);
  progress_ = {.file = file->entry.id, .name = file->entry.name, .size = file->entry.stat.size};
}

void Delivery::Write(Parcel& parcel, size_t first_shipment) {
  Totals& totals = file_->entry.totals;
  for (size_t i = first_shipment; i < parcel.shipment_count(); ++i) {
    auto& [node, packet] = parcel.shipment(i);
    const std::string& name = run_.flow.nodes[node].name;
    graph_.part(node).sink->Write(packet, ParcelContext(parcel));
    const Batch& batch = *packet.batch;
    for (const Row row : batch.selection()) parcel.lineage.Mark(batch.origin(row), Fate::kDelivered);
    for (RowError& refused : packet.refused) {
      parcel.Refuse(batch, refused.row, {Reject::Stage::kSink, name, std::move(refused.reason)});
    }
    totals.written[name] += batch.selection().size() - packet.refused.size();
  }
  if (parcel.rejects.empty() && !tally_.has_put_off()) return;
  const uint64_t results = totals.rejected_results;
  debts_.Charge(parcel.rejects, *file_);
  tally_.Winnow(parcel.rejects, parcel.block, parcel.lineage, totals);
  debts_.Stamp(parcel.rejects, *file_, results);
  graph_.rejects().Write(parcel.rejects);
  for (const Reject& reject : parcel.rejects) run_.monitor().Count(reject.node, {.rejected = 1});
  parcel.rejects.clear();
}

void Delivery::Advance(const Parcel& parcel) {
  const Block& block = parcel.block;
  FileChecks::Add(parcel.control, file_->entry);
  if (file_->replay && !block.records.empty()) {
    commit_.steps.push_back(SpentLines::Note(file_->replay->job, {parcel.recalled.data(), block.records.size()}));
  }
  file_->Advance(block, !run_.flow.source.one_pass, parcel.stored);
  const std::lock_guard lock(progress_mutex_);
  progress_.offset = file_->entry.position.offset;
  progress_.records = block.end.records;
}

void Delivery::Finish(Parcel& parcel, Walker& walker) {
  const Flow& flow = run_.flow;
  std::optional<Error>& failure = parcel.block.failure;
  LedgerEntry& entry = file_->entry;
  const bool is_replay = file_->scope.facts.is_replay;
  const Monitor::Counts before = CountsOf(entry);
  tally_.Close(entry.totals);
  run_.monitor().Count(CountsOf(entry) - before);
  const bool is_input = !is_replay && !IsTick(entry);
  const bool is_cut_short = failure.has_value();
  if (flow.checks && !failure && is_input) failure = flow.checks->Judge(entry, parcel.block.trailer, flow.read);
  if (failure && (is_cut_short || flow.whole_files)) KeepPageFromLoss(entry, *failure);
  entry.held = {};
  entry.status = failure ? FileStatus::kFailed : FileStatus::kCompleted;
  entry.finished = WallNow();
  const bool pauses = entry.role == Role::kGrowing && !failure;
  entry.to_put_away = entry.whereabouts == Whereabouts::kInSource && !pauses && !ArchiveOf(entry);
  if (failure && archive_ && !file_->superseded) ++archive_->failed_members;
  if (failure) {
    entry.error = AsUtf8(MaskSecrets(failure->Describe()));
    entry.read_signature = flow.read_signature;
  }
  if (failure && flow.whole_files) {
    authority_.Withdraw();  // Before on_failure, whose rows may share the transaction.
    if (is_replay) commit_.steps.push_back(SpentLines::Withdrawal(entry));
    bool any_stands = false;
    for (const Node& node : flow.nodes) {
      const auto* sink = std::get_if<SinkPlan>(&node.plan);
      if (sink != nullptr && sink->withdraws) entry.totals.written.erase(node.name);
      any_stands = any_stands || (sink != nullptr && entry.totals.written.contains(node.name));
    }
    if (!any_stands) entry.totals.withdrawn = std::exchange(entry.totals.delivered, 0);
  }

  const size_t written = parcel.shipment_count();
  const bool has_hook = !pauses && is_input && !(failure ? flow.on_failure : flow.on_complete).empty();
  const Value totals = has_hook ? HookRecord(*file_) : Value();
  walker.RunHooks(parcel, has_hook ? &totals : nullptr);
  Write(parcel, written);

  for (NodeId node = 0; node < flow.nodes.size(); ++node) {
    if (const auto& sink = graph_.part(node).sink) sink->EndFile(graph_.EndingOf(parcel, node));
  }
  graph_.rejects().EndFile(failure ? Ending::kFailed : Ending::kCompleted);
  RememberContent(entry, commit_);
  CloseMadeFile(entry, commit_);
  if (file_->is_secret) Seal(entry.position, flow);
  file_->head = file_->tail = std::string();
  finished_.push_back(std::move(file_));
  const std::lock_guard lock(progress_mutex_);
  progress_ = {};
}

// Steps and sinks hear nothing of it.
void Delivery::CloseArchive(std::shared_ptr<OpenFile> archive) {
  LedgerEntry& entry = archive->entry;
  const uint64_t failures = archive->failed_members;
  entry.status = failures > 0 ? FileStatus::kFailed : FileStatus::kCompleted;
  entry.finished = WallNow();
  entry.to_put_away = true;
  if (failures > 0) {
    entry.error = std::to_string(failures) + " of its members failed";
    entry.read_signature = run_.flow.read_signature;
  }
  RememberContent(entry, commit_);
  finished_.push_back(std::move(archive));
  archive_.reset();
}

void Delivery::StartCommit(Parcel& barrier) {
  Commit commit = std::exchange(commit_, {});
  std::ranges::move(barrier.step_changes, std::back_inserter(commit.steps));
  if (archive_) commit.files.push_back(archive_->entry);
  if (file_) {
    file_->entry.held = tally_.Save();
    commit.files.push_back(file_->entry);
    if (file_->is_secret) Seal(commit.files.back().position, run_.flow);
  }
  committer_.Submit(std::exchange(finished_, {}), std::move(commit), barrier.closing);
}

}  // namespace millrace
