#include "engine/walker.h"

#include <algorithm>

#include "base/log.h"
#include "base/utf8.h"
#include "engine/checks.h"
#include "engine/replay.h"

namespace millrace {
namespace {

void NoteIfBroken(const Parcel& parcel) {
  if (!parcel.block.failure) return;
  std::atomic<uint64_t>& earliest = parcel.file->broken_in;
  for (uint64_t seen = earliest; parcel.sequence < seen && !earliest.compare_exchange_weak(seen, parcel.sequence);) {
  }
}

template <typename Work>
void UnlessBroken(Parcel& parcel, Work work) {
  if (!parcel.counts()) return;
  try {
    work();
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadFile) throw;
    parcel.Break(error);
  }
  NoteIfBroken(parcel);
}

}  // namespace

class Walker::NodeOutlet final : public Outlet {
 public:
  // With `later`, what is emitted is only listed there.
  NodeOutlet(Walker& walker, Parcel& parcel, NodeId node, std::vector<Emission>* later)
      : walker_(walker), parcel_(parcel), node_(walker.graph_.flow().nodes[node]), later_(later) {}

  const FileFacts& file() const override { return parcel_.file->scope.facts; }
  uint64_t RecordNumber(Origin origin) const override { return parcel_.lineage.NumberOf(origin); }
  uint64_t NumberInFile(Origin origin) const override { return parcel_.lineage.NumberInFile(origin); }
  uint64_t RecordsBeforeBlock() const override { return parcel_.block.start.records; }

  void Reject(const Batch& batch, Row row, std::string reason, std::string item) override {
    if (node_.on_error.empty()) {
      return parcel_.Refuse(batch, row, {Reject::Stage::kStep, node_.name, std::move(reason), std::move(item)});
    }
    const Cell error = Cell::Copy(Kind::kText, AsUtf8(MaskSecrets(reason)), arena());
    errors_.push_back({error, batch.Record(row), batch.origin(row)});
  }

  void Emit(Batch& batch, size_t branch) override {
    if (branch < node_.branches.size()) Send(node_.branches[branch], batch);
  }

  Batch& NewBatch(Batch::Shape shape, size_t rows) override {
    Batch& batch = parcel_.NewBatch();
    batch.Reset(arena(), shape, rows);
    return batch;
  }

  Batch& CopyOf(const Batch& batch) override { return parcel_.NewBatch() = batch; }
  Arena& arena() override { return parcel_.arena; }
  std::string_view Raw(Origin origin) const override {
    return parcel_.arena.Copy(parcel_.lineage.FirstRecordOf(origin).raw);
  }
  Origin Merge(std::span<const Origin> origins) override { return parcel_.lineage.Merge(origins); }
  void Split(Batch& batch) override { parcel_.Split(batch, node_.name); }
  Origin Detach(Origin origin) override { return parcel_.lineage.Detach(origin); }
  void Absorb(Origin origin) override { parcel_.lineage.Mark(origin, Fate::kDelivered); }
  Value Hold(Origin origin) override { return parcel_.lineage.Hold(origin); }
  Origin Redeem(const Value& ticket) override { return parcel_.lineage.Redeem(ticket); }

  // Hands the bad rows to the node's error handler.
  void Close() {
    if (errors_.empty()) return;
    std::ranges::stable_sort(errors_, {}, [this](const BadRow& row) { return RecordNumber(row.origin); });
    Batch& batch = NewBatch(Batch::Shape::kObject, errors_.size());
    Cell* errors = batch.AddColumn("error");
    std::fill_n(batch.AddColumn("step"), errors_.size(), Cell::Copy(Kind::kText, node_.name, arena()));
    Cell* records = batch.AddColumn("record");
    auto* origins = arena().AllocateArray<Origin>(errors_.size());
    for (size_t row = 0; row < errors_.size(); ++row) {
      errors[row] = errors_[row].error;
      records[row] = errors_[row].record;
      origins[row] = errors_[row].origin;
    }
    batch.set_origins(origins);
    Send(node_.on_error, batch);
  }

 private:
  struct BadRow {
    Cell error;
    Cell record;
    Origin origin;
  };

  void Send(const Links& links, Batch& batch) {
    if (later_ != nullptr) return later_->push_back({&links, &batch});
    walker_.Push(parcel_, links, batch);
  }

  Walker& walker_;
  Parcel& parcel_;
  const Node& node_;
  std::vector<Emission>* later_;
  std::vector<BadRow> errors_;
};

Walker::Walker(Graph& graph, Conveyor& conveyor, Monitor& monitor)
    : graph_(graph),
      conveyor_(conveyor),
      monitor_(monitor),
      steps_(graph.flow().nodes.size()),
      encoders_(steps_.size()) {}

void Walker::Process(Parcel& parcel) {
  const Flow& flow = graph_.flow();
  Batch* batch = nullptr;
  UnlessBroken(parcel, [&] { batch = Parse(parcel); });
  if (flow.checks && flow.checks->most_rejects) LimitRejects(parcel, batch);
  UnlessBroken(parcel, [&] { Start(parcel, batch); });
  parcel.keeps_turns = flow.checks && flow.whole_files && parcel.counts() && parcel.block.last && !parcel.block.failure;

  // A node comes after the one that links to it, so each has all of its input by its turn.
  for (NodeId node = 0; node < steps_.size(); ++node) {
    if (!graph_.part(node).step || graph_.part(node).in_hook) continue;
    std::vector<Emission> emitted;
    conveyor_.AwaitTurn(node, parcel);
    TakeTurn(parcel, node, emitted);
    if (!parcel.keeps_turns || !flow.nodes[node].Is(StepKind::kDropsRepeats)) conveyor_.EndTurn(node);
    for (const auto& [links, made] : emitted) Push(parcel, *links, *made);
  }
}

void Walker::RunHooks(Parcel& parcel, const Value* totals) {
  const Flow& flow = graph_.flow();
  if (parcel.keeps_turns) EndKeptTurns(parcel);
  if (totals != nullptr) {
    Batch& batch = parcel.NewBatch();
    batch.Reset(parcel.arena, Batch::Shape::kObject, 1);
    for (const Value::Member& member : totals->members()) {
      *batch.AddColumn(parcel.arena.Copy(member.name)) = member.value.ToCell(parcel.arena);
    }
    batch.set_origins(&kNoOrigin);
    Push(parcel, parcel.block.failure ? flow.on_failure : flow.on_complete, batch);
  }
  for (NodeId node = 0; node < steps_.size(); ++node) {
    if (!graph_.part(node).step || !graph_.part(node).in_hook) continue;
    std::vector<Emission> emitted;
    TakeTurn(parcel, node, emitted);
    for (const auto& [links, batch] : emitted) Push(parcel, *links, *batch);
  }
}

void Walker::EndKeptTurns(Parcel& parcel) {
  for (NodeId node = 0; node < steps_.size(); ++node) {
    if (!graph_.flow().nodes[node].Is(StepKind::kDropsRepeats) || graph_.part(node).in_hook) continue;
    if (parcel.block.failure) {
      graph_.part(node).step->TakeBack();
      if (parcel.barrier) graph_.Save(node, parcel.step_changes);
    }
    conveyor_.EndTurn(node);
  }
}

Batch* Walker::Parse(Parcel& parcel) {
  bad_rows_.clear();
  if (parcel.block.records.empty()) return nullptr;
  Batch& batch = parcel.NewBatch();
  parser_.Parse(parcel.block, parcel.arena, batch, bad_rows_);
  return &batch;
}

// Records that do not parse are counted in file order, ahead of the steps, so a file fails at the same record whatever
// the blocks. Other rejects are known too late for that, and count at the end of the file.
void Walker::LimitRejects(Parcel& parcel, Batch* batch) {
  const NodeId turnstile = steps_.size();
  const FileChecks& checks = *graph_.flow().checks;
  conveyor_.AwaitTurn(turnstile, parcel);
  if (parcel.counts() && !parcel.file->replay) {
    uint64_t& count = parcel.file->unreadable;
    if (parcel.first) count = parcel.file->entry.totals.rejected_at_parse;
    const uint64_t room = *checks.most_rejects - std::min(count, *checks.most_rejects);
    count += bad_rows_.size();
    if (batch != nullptr && bad_rows_.size() > room) {
      FailAtRecord(bad_rows_[room].row, checks.TooManyRejects(bad_rows_[room].reason), parcel.block, *batch, bad_rows_);
      NoteIfBroken(parcel);
    }
  }
  conveyor_.EndTurn(turnstile);
}

void Walker::Start(Parcel& parcel, Batch* batch) {
  const Flow& flow = graph_.flow();
  const Replay* replay = parcel.file->replay.get();
  parcel.lineage.Reset(parcel.block, parcel.recalled);
  if (batch == nullptr) return;
  for (RowError& bad : bad_rows_) parcel.Refuse(*batch, bad.row, {.reason = std::move(bad.reason)});
  if (flow.checks && replay == nullptr) parcel.control = flow.checks->Sum(*batch, ParcelContext(parcel));
  Push(parcel, replay != nullptr ? replay->passage.entry : flow.entry, *batch);
}

void Walker::Push(Parcel& parcel, const Links& links, Batch& batch) {
  if (batch.selection().empty()) return;
  for (const NodeId node : links) Enter(parcel, node, node == links.back() ? batch : parcel.NewBatch() = batch);
}

void Walker::Enter(Parcel& parcel, NodeId node, Batch& batch) {
  if (const Replay* replay = parcel.file->replay.get()) {
    const Passage::Way way = replay->passage.ways[node];
    if (way == Passage::Way::kAround) Push(parcel, graph_.flow().nodes[node].branches[0], batch);
    if (way != Passage::Way::kThrough) return;
  }
  monitor_.Count(graph_.flow().nodes[node].name, {.rows = batch.selection().size()});
  const Graph::Part& part = graph_.part(node);
  if (part.step) return parcel.waiting[node].push_back(&batch);
  if (part.sink) {
    if (!encoders_[node]) encoders_[node] = part.sink->MakeEncoder();
    return encoders_[node]->Encode(parcel.NewPacket(node, batch), ParcelContext(parcel));
  }
  if (!steps_[node]) steps_[node] = std::get<StepPlan>(graph_.flow().nodes[node].plan).make();
  NodeOutlet outlet(*this, parcel, node, nullptr);
  steps_[node]->Process(batch, outlet);
  outlet.Close();
}

void Walker::TakeTurn(Parcel& parcel, NodeId node, std::vector<Emission>& emitted) {
  Graph::Part& part = graph_.part(node);
  if (parcel.counts()) {
    if (parcel.first) graph_.BeginFile(node, parcel.file->scope);
    NodeOutlet outlet(*this, parcel, node, &emitted);
    for (Batch* batch : parcel.waiting[node]) part.step->Process(*batch, outlet);
    if (parcel.block.last) {
      part.step->Finish(graph_.EndingOf(parcel, node), outlet);
      part.file = 0;
    }
    outlet.Close();
  }
  if (parcel.barrier) graph_.Save(node, parcel.step_changes);
}

}  // namespace millrace
