#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/flow_file.h"
#include "state/cluster.h"

namespace millrace {

// Where --state says that a flow's state is: in a folder, by default .millrace beside the flow, or in PostgreSQL.
class FlowState {
 public:
  FlowState(const FlowFile& file, const Flow& flow, const std::string& given, const Stop& stop);

  Cluster* cluster() const { return cluster_.get(); }  // Null if it is in a folder.
  std::string SpoolFolder() const;

  // For looking, beside a running flow. Null if there is no state yet.
  std::unique_ptr<StateStore> View() const;

  // For changing it. Throws Fault::kExists if the flow is running.
  std::unique_ptr<StateStore> Open() const;

  // Throws Fault::kUsage if the flow's source would take the open state for an input, and might even delete it.
  void RequireOutOfSight(const SourcePlan& plan) const;

 private:
  std::string flow_;
  std::string folder_;
  std::unique_ptr<Cluster> cluster_;
};

}  // namespace millrace
