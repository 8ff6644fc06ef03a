#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "dialects/conduit/processors.h"
#include "engine/flow.h"

namespace millrace::conduit {

using MakeRecord = std::function<Record(Row row)>;

// A source connector.
struct Inflow {
  std::string id;
  std::vector<Processor> processors;

  // One flow can read all the sources of a kind. The names of the files of all but the first then start with `prefix`.
  std::string kind;
  std::string prefix;

  std::function<void(Flow& flow)> install;  // Sets the flow's source, and how it is read.
  std::function<MakeRecord(const Batch& batch, Outlet& out)> open;
  bool repeats = false;  // Whatever wrote its input may have written a record twice.
};

// Nothing if its plugin is refused.
std::optional<Inflow> ReadSource(const Settings& connector, const std::string& id, Context& context);

// Installs sources of one kind, and gives them their prefixes.
void InstallSources(std::vector<Inflow>& sources, Flow& flow);

}  // namespace millrace::conduit
