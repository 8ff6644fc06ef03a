#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "engine/source.h"
#include "engine/step.h"

namespace millrace::flume {

// The log lines and the counters of one source, since the process started. Thread-safe.
class Journal {
 public:
  struct Counts {
    uint64_t files = 0;
    uint64_t events = 0;
    uint64_t bytes = 0;
  };

  explicit Journal(std::string source) : source_(std::move(source)) {}

  void NoteScan(const std::vector<Sighting>& files);

  // A stretch of a file begins, which may be its first. Returns the file's kind in the original's words.
  std::string_view NoteStart(const std::string& name, bool is_first);

  void Add(const Counts& counts);

  // The source's group at /metrics.
  Value::Member Metrics() const;

 private:
  const std::string source_;
  const WallTime started_ = WallNow();

  mutable std::mutex mutex_;
  std::optional<std::unordered_set<std::string>> listed_;  // By the last scan.
  std::unordered_set<std::string> discovered_;             // By the first, and not read since.
  Counts counts_;
  WallTime last_event_;
  WallTime last_file_;
};

// The step that comes first in a source's flow, and tells the journal what passes.
StepPlan PlanJournalStep(std::shared_ptr<Journal> journal);

}  // namespace millrace::flume
