#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/clock.h"

namespace millrace {

class StateStore;
struct Flow;

// What a running flow shows to its operator, and takes from them. It can outlast several runs. Thread-safe.
class Monitor {
 public:
  enum class Phase { kStarting, kRunning, kRetrying, kPaused, kStandingBy, kStopped };

  // Since the process started. Work that is done again after an error counts again.
  struct Counts {
    uint64_t delivered = 0;
    uint64_t filtered = 0;
    uint64_t rejected = 0;
    uint64_t bytes = 0;

    Counts operator-(const Counts& earlier) const;  // None goes below zero.
  };

  struct NodeCounts {
    uint64_t rows = 0;  // That came to it.
    uint64_t rejected = 0;
  };

  struct Second {
    int64_t time;  // Since the epoch.
    uint64_t records = 0;
    uint64_t bytes = 0;
  };

  static constexpr int64_t kSecondsKept = 300;

  struct Reading {
    Phase phase = Phase::kStarting;
    std::string error;  // Why it is retrying, or has stopped.
    Counts counts;
    uint64_t files_completed = 0;
    uint64_t files_failed = 0;
    uint64_t retries = 0;
    uint64_t commits = 0;
    Duration commit_time{};
    std::map<std::string, NodeCounts> nodes;
    std::deque<Second> seconds;  // The recent ones in which anything was read.
  };

  Reading Read() const;

  void SetPhase(Phase phase, std::string error = {});
  void Count(const Counts& more);
  void Count(const std::string& node, NodeCounts more);
  void CountFile(bool failed);
  void CountCommit(Duration took);

  // Each makes the flow commit what is in flight. An errand then runs with no file being read, paused or not.
  using Errand = std::function<void(const Flow& flow, StateStore& store)>;
  void Pause(bool paused);
  void Submit(Errand errand);

  bool paused() const;
  bool has_errands() const;
  std::vector<Errand> TakeErrands();

 private:
  mutable std::mutex mutex_;
  Reading reading_;
  bool paused_ = false;
  std::vector<Errand> errands_;
};

}  // namespace millrace
