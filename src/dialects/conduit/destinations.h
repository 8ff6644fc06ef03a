#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dialects/conduit/processors.h"
#include "engine/sink.h"

namespace millrace::conduit {

// A destination connector: a sink, and how a record becomes a row for it.
struct Outflow {
  std::string id;
  std::vector<Processor> processors;

  SinkPlan sink;
  std::vector<std::string_view> columns;  // None if a row is one cell.

  // Fills a cell for each column. Fault::kBadRecord rejects the record.
  std::function<void(const Record& record, Arena& arena, std::span<Cell> row)> shape;

  bool is_exclusive = false;  // Two flows cannot both write to it.
  double per_second = 0;      // 0 is no limit.
  int64_t burst = 1;
};

// What a destination can know of the flow that it is built for.
struct Upstream {
  bool repeats = false;  // See Inflow.
};

// `connector` has a plugin and settings. Nothing if the plugin is refused.
std::optional<Outflow> ReadDestination(const Settings& connector, const std::string& id, const Upstream& upstream,
                                       Context& context);

// For the plugins that have files of their own.
Outflow SftpDestination(const Settings& settings, const Upstream& upstream, Context& context);
Outflow PostgresDestination(const Settings& settings, const Upstream& upstream, Context& context);

}  // namespace millrace::conduit
