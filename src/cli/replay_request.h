#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/replay.h"

namespace millrace {

struct DraftedJob {
  ReplayJob job;
  Location file;
  uint64_t records = 0;
};

// A reject file, sorted into jobs.
struct ReplayRequest {
  std::vector<DraftedJob> jobs;

  // Lines of followed files that were forgotten. Later files of their names share the reject file.
  uint64_t unknown = 0;
};

// Writes the jobs to `folder`, which is local and empty. Their own rejects will go to `reject_file`. Throws
// Fault::kUsage, with the line, if any line is one that this flow cannot take.
ReplayRequest DraftReplay(const Flow& flow, StateStore& store, const Location& rejects, const std::string& reject_file,
                          const Location& folder);

}  // namespace millrace
