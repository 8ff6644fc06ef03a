#pragma once

#include <memory>
#include <vector>

#include "engine/authority.h"
#include "engine/flow.h"
#include "engine/parcel.h"
#include "state/store.h"

namespace millrace {

// The parts of a running flow that all workers share: its ordered steps, its sinks and its reject files.
class Graph {
 public:
  struct Part {
    std::unique_ptr<Step> step;  // If it is ordered.
    std::unique_ptr<Sink> sink;
    bool in_hook = false;  // It is below on_complete or on_failure, and so is run by delivery.
    int64_t file = 0;      // That the step has open.
  };

  // An output, and the slot of the state that holds its receipt.
  struct NamedOutput {
    std::string slot;
    Output* output;
  };

  // Restores what the steps remember across files.
  Graph(const Flow& flow, StateStore& store, Authority& authority);

  const Flow& flow() const { return flow_; }
  Part& part(NodeId node) { return parts_[node]; }
  RejectSink& rejects() { return *rejects_; }
  const std::vector<NamedOutput>& outputs() const { return outputs_; }

  // For an ordered step, in its turn.
  void BeginFile(NodeId node, const FileScope& file);
  void Save(NodeId node, std::vector<StepChange>& changes);

  // How the file of a last parcel ends for a node.
  Ending EndingOf(const Parcel& last, NodeId node) const;

 private:
  void MarkAsHook(const Links& links);
  void Restore(NodeId node, int64_t file);

  const Flow& flow_;
  StateStore& store_;
  std::vector<Part> parts_;
  std::unique_ptr<RejectSink> rejects_;
  std::vector<NamedOutput> outputs_;
};

// What all the steps and sinks of a flow ask for together.
Pacing CombinedPacing(const Flow& flow);

}  // namespace millrace
