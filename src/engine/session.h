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
  const RunOptions& options;
  const Stop& stop;
  StateStore* store = nullptr;  // In a cluster, each session has its own.

  std::optional<std::unordered_set<std::string>> wanted;  // Under `once`, the files of the first scan.
  std::atomic<bool> failed = false;                       // These two as in Outcome.
  std::atomic<bool> rejected = false;
  std::atomic<bool> through = false;
  std::atomic<bool> closed = false;   // The last session ended with a commit.
  std::atomic<bool> yielded = false;  // The last session made way for a pause or an errand, and another is to follow.
  std::atomic<uint64_t> commits_of_files = 0;
  std::atomic<bool> rescan = false;  // Something has made the last scan out of date.
  bool owes_poll = false;  // The files of a poll are not all committed, so the next session must not wait for another.
  Run* host = nullptr;     // If this run only finishes a lane for another.
  WallTime next_pruning;

  Monitor& monitor() const { return *options.monitor; }
  bool must_yield() const { return host == nullptr && (monitor().paused() || monitor().has_errands()); }
  Outcome outcome() const { return {.failed = failed, .rejected = rejected, .cut_short = options.once && !through}; }
};

void RunSession(Run& run);

// Calls `session` until it returns without yielding, with a pause after each error that may pass.
void RunSessions(Run& run, const std::function<void()>& session);

}  // namespace millrace
