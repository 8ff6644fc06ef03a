#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/sink.h"
#include "engine/source.h"
#include "engine/step.h"
#include "format/read_options.h"
#include "format/reader.h"
#include "state/cluster.h"

namespace millrace {

struct FileChecks;
struct Unpacking;

using NodeId = size_t;
using Links = std::vector<NodeId>;  // Each gets the batch, in this order.

// A step or a sink, and where its records go.
struct Node {
  std::string name;  // Saved state is filed under it, so it must be the same in every run.
  std::variant<StepPlan, SinkPlan> plan;
  std::vector<Links> branches;  // Of a step. Branch 0 is the main line.

  // If there are any, they take a step's bad rows in place of the reject file, as {"error", "step", "record"}.
  Links on_error;

  bool Is(StepKind kind) const {
    const auto* step = std::get_if<StepPlan>(&plan);
    return step != nullptr && step->kind == kind;
  }
};

// A file that is due by set times.
struct Expectation {
  std::string name;
  std::function<bool(const std::string& path)> matches;
  std::function<WallTime(WallTime time)> next_after;
  std::optional<Duration> within;  // How early it may come. If not set, any time after it was last due.
};

// What every dialect translates to, and all that the engine runs.
struct Flow {
  std::string name;
  SourcePlan source;
  std::shared_ptr<const Unpacking> unpacking;  // Unset, files are read as they are stored.
  ReadOptions read;
  std::string read_signature;  // When this changes, a kept file that failed before its first record is tried again.

  std::vector<Node> nodes;  // A forest: each is linked from one place, which comes before it.
  Links entry;

  // These get one record for each finished file, before it is put away and in the same commit:
  // {"file", "uri", "status", "read", "delivered", "filtered", "rejected", "rejected_at_parse", "error"}.
  Links on_complete;
  Links on_failure;

  std::function<std::unique_ptr<RejectSink>()> rejects;
  std::vector<Location> reject_folders;
  bool replays = false;  // Its rejects say what is owed of each record, and it takes them again when asked to.

  std::shared_ptr<const FileChecks> checks;  // What a file is held to as a whole, if anything.

  bool whole_files = false;  // `commit: file`.
  Duration commit_every = std::chrono::seconds(1);
  BlockLimits limits;
  size_t most_workers = SIZE_MAX;  // Where a dialect promises that no more messages are worked on at once.
  ClusterOptions cluster;
  bool stands_by = false;  // If another process has its state folder, it waits to take over, and does not fail.

  std::vector<Expectation> expected;
  std::optional<Duration> keep_history = std::chrono::days(400);  // Of files that have left the source. Or for ever.

  // The log line for a finished file, if a dialect has its own.
  std::function<std::string(const LedgerEntry& file)> summary;

  // Called on the commit thread for a finished file, once its output is visible and just before it is put away. A crash
  // or an Error between the two repeats it.
  std::function<void(const LedgerEntry& file, const FileFacts& facts)> before_put_away;

  NodeId Add(std::string node_name, std::variant<StepPlan, SinkPlan> plan) {
    nodes.push_back({.name = std::move(node_name), .plan = std::move(plan), .branches = {{}}});
    return nodes.size() - 1;
  }
};

}  // namespace millrace
