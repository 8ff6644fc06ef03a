#pragma once

#include <memory>
#include <vector>

#include "engine/conveyor.h"
#include "engine/graph.h"
#include "engine/monitor.h"
#include "engine/parcel.h"

namespace millrace {

// Takes parcels through the graph for one worker, with that worker's own parser, steps and encoders.
//
// A batch goes down the graph depth first, as far as the sinks' encoders. At an ordered step it waits for the parcel's
// turn, and what that step emits goes on only after the turn, so that no other work is done in order.
class Walker {
 public:
  Walker(Graph& graph, Conveyor& conveyor, Monitor& monitor);

  // Everything that comes before delivery.
  void Process(Parcel& parcel);

  // For delivery, which is in order already. `totals` is set at the end of a file.
  //
  // Delivery may yet fail a file that the steps saw complete. So a step that would have to take it back is kept from
  // the next file until this call.
  void RunHooks(Parcel& parcel, const Value* totals);

 private:
  class NodeOutlet;

  struct Emission {
    const Links* links;
    Batch* batch;
  };

  Batch* Parse(Parcel& parcel);  // Null if there are no records.
  void LimitRejects(Parcel& parcel, Batch* batch);
  void Start(Parcel& parcel, Batch* batch);
  void EndKeptTurns(Parcel& parcel);
  void Push(Parcel& parcel, const Links& links, Batch& batch);
  void Enter(Parcel& parcel, NodeId node, Batch& batch);
  void TakeTurn(Parcel& parcel, NodeId node, std::vector<Emission>& emitted);

  Graph& graph_;
  Conveyor& conveyor_;
  Monitor& monitor_;
  BlockParser parser_;
  std::vector<RowError> bad_rows_;
  std::vector<std::unique_ptr<Step>> steps_;  // By node, like the encoders. Each is made when it is first needed.
  std::vector<std::unique_ptr<Encoder>> encoders_;
};

// What steps and sinks may ask about the rows of a parcel.
class ParcelContext final : public RecordContext {
 public:
  explicit ParcelContext(const Parcel& parcel) : parcel_(parcel) {}

  const FileFacts& file() const override { return parcel_.file->scope.facts; }
  uint64_t RecordNumber(Origin origin) const override { return parcel_.lineage.NumberOf(origin); }
  uint64_t NumberInFile(Origin origin) const override { return parcel_.lineage.NumberInFile(origin); }
  uint64_t RecordsBeforeBlock() const override { return parcel_.block.start.records; }

 private:
  const Parcel& parcel_;
};

}  // namespace millrace
