#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/retry.h"
#include "base/stop.h"
#include "engine/flow.h"
#include "engine/monitor.h"
#include "state/store.h"

namespace millrace {

// How far the file that is being read has got.
struct Progress {
  int64_t file = 0;  // 0 between files.
  std::string name;
  uint64_t size = 0;
  uint64_t offset = 0;
  uint64_t records = 0;
};

struct RunOptions {
  bool once = false;  // Finish the files that are there, and give up at the first error.
  size_t threads = 1;
  Location spool;                                             // A local folder, which need not exist yet.
  RetryPolicy restart;                                        // Its waits; a flow that is not run once never gives up.
  std::function<void(const Progress& progress)> on_progress;  // A few times a second, on the calling thread.

  bool only_replays = false;  // With `once`: no file of the source is begun.

  std::shared_ptr<Monitor> monitor = std::make_shared<Monitor>();
};

struct Outcome {
  bool failed = false;     // A file failed, or could not be read or put away.
  bool rejected = false;   // A file that finished had rejects.
  bool cut_short = false;  // A stop came before a run with `once` was through.
};

// Runs a flow until it is through or `stop` is requested, which commits what is in flight. After an error it starts
// again from the last commit. It throws the error instead under `once`, and whenever trying again cannot help.
Outcome RunFlow(const Flow& flow, StateStore& store, const RunOptions& options, const Stop& stop);

// Throws Fault::kUsage if several nodes could not run the flow safely.
void RequireFitForCluster(const Flow& flow);

// Runs a flow that is fit for it as one node of a cluster.
Outcome RunFlow(const Flow& flow, Cluster& cluster, const RunOptions& options, const Stop& stop);

}  // namespace millrace
