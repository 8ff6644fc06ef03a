#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <unordered_set>

#include "engine/run.h"

namespace millrace {

// What lasts for a whole run. A run is a series of sessions, each from a recovery to an error or to the end.
struct Run {
  const Flow& flow;
  StateStore& store;
  const RunOptions& options;
  const Stop& stop;

  std::optional<std::unordered_set<std::string>> wanted;  // Under `once`, the files of the first scan.
  std::atomic<bool> failed = false;                       // These two as in Outcome.
  std::atomic<bool> rejected = false;
  std::atomic<bool> through = false;
  std::atomic<uint64_t> commits_of_files = 0;
};

void RunSession(Run& run);

}  // namespace millrace
