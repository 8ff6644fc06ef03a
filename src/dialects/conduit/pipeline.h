#pragma once

#include <optional>
#include <vector>

#include "dialects/conduit/destinations.h"
#include "dialects/conduit/sources.h"

namespace millrace::conduit {

struct Pipeline {
  std::vector<Inflow> sources;  // Of one kind.
  std::vector<Processor> processors;
  std::vector<Outflow> destinations;
  std::optional<Outflow> dead_letters;
};

// Gives the flow its source, one step that runs all the processors, and a sink for each destination.
void AddPipeline(Pipeline pipeline, const Stop& stop, Flow& flow);

}  // namespace millrace::conduit
