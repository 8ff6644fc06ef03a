#include "engine/walker.h"

#include <algorithm>

#include "base/log.h"

namespace millrace {
namespace {

void NoteIfBroken(const Parcel& parcel) {
  if (!parcel.block.failure) return;
  std::atomic<uint64_t>& earliest = parcel.file->broken_in;
  for (uint64_t seen = earliest; parcel.sequence < seen && !earliest.compare_exchange_weak(seen, parcel.sequence);) {
  }
}

}  // namespace

class Walker::NodeOutlet final : public Outlet {
 public:
  // With `later`, what is emitted is only listed there.
  NodeOutlet(Walker& walker, Parcel& parcel, NodeId node, std::vector<Emission>* later)
      : walker_(walker), parcel_(parcel), node_(walker.graph_.flow().nodes[node]), later_(later) {}

  const FileFacts& file() const override { return parcel_.file->scope.facts; }
  uint64_t RecordNumber(Origin origin) const override { return parcel_.lineage.NumberOf(origin); }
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

Walker::Walker(Graph& graph, Conveyor& conveyor)
    : graph_(graph), conveyor_(conveyor), steps_(graph.flow().nodes.size()), encoders_(steps_.size()) {}

void Walker::Process(Parcel& parcel) {
  if (parcel.counts()) {
    try {
      Parse(parcel);
    } catch (const Error& error) {
      if (error.fault() != Fault::kBadFile) throw;
      parcel.Break(error);
    }
    NoteIfBroken(parcel);
  }
  // A node comes after the one that links to it, so each has all of its input by its turn.
  for (NodeId node = 0; node < steps_.size(); ++node) {
    if (!graph_.part(node).step || graph_.part(node).in_hook) continue;
    std::vector<Emission> emitted;
    conveyor_.AwaitTurn(node, parcel);
    TakeTurn(parcel, node, emitted);
    conveyor_.EndTurn(node);
    for (const auto& [links, batch] : emitted) Push(parcel, *links, *batch);
  }
}

void Walker::RunHooks(Parcel& parcel, const Value* totals) {
  const Flow& flow = graph_.flow();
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

void Walker::Parse(Parcel& parcel) {
  Batch& batch = parcel.NewBatch();
  const bool has_records = !parcel.block.records.empty();
  bad_rows_.clear();
  if (has_records) parser_.Parse(parcel.block, parcel.arena, batch, bad_rows_);
  parcel.lineage.Reset(parcel.block);
  for (RowError& bad : bad_rows_) parcel.Refuse(batch, bad.row, {.reason = std::move(bad.reason)});
  if (has_records) Push(parcel, graph_.flow().entry, batch);
}

void Walker::Push(Parcel& parcel, const Links& links, Batch& batch) {
  if (batch.selection().empty()) return;
  for (const NodeId node : links) Enter(parcel, node, node == links.back() ? batch : parcel.NewBatch() = batch);
}

void Walker::Enter(Parcel& parcel, NodeId node, Batch& batch) {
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
