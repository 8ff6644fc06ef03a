#include "engine/monitor.h"

#include <algorithm>
#include <utility>

namespace millrace {

Monitor::Counts Monitor::Counts::operator-(const Counts& earlier) const {
  const auto rise = [&](uint64_t Counts::* count) { return this->*count - std::min(this->*count, earlier.*count); };
  return {rise(&Counts::delivered), rise(&Counts::filtered), rise(&Counts::rejected), rise(&Counts::bytes)};
}

Monitor::Reading Monitor::Read() const {
  const std::lock_guard lock(mutex_);
  return reading_;
}

void Monitor::SetPhase(Phase phase, std::string error) {
  const std::lock_guard lock(mutex_);
  reading_.phase = phase;
  reading_.error = std::move(error);
  if (phase == Phase::kRetrying) ++reading_.retries;
}

void Monitor::Count(const Counts& more) {
  const int64_t now = std::chrono::system_clock::to_time_t(WallNow());
  const std::lock_guard lock(mutex_);
  Counts& counts = reading_.counts;
  counts.delivered += more.delivered;
  counts.filtered += more.filtered;
  counts.rejected += more.rejected;
  counts.bytes += more.bytes;
  std::deque<Second>& seconds = reading_.seconds;
  if (seconds.empty() || seconds.back().time != now) seconds.push_back({now});
  if (seconds.size() > kSecondsKept) seconds.pop_front();
  seconds.back().records += more.delivered + more.filtered + more.rejected;
  seconds.back().bytes += more.bytes;
}

void Monitor::Count(const std::string& node, NodeCounts more) {
  const std::lock_guard lock(mutex_);
  NodeCounts& counts = reading_.nodes[node];
  counts.rows += more.rows;
  counts.rejected += more.rejected;
}

void Monitor::CountFile(bool failed) {
  const std::lock_guard lock(mutex_);
  ++(failed ? reading_.files_failed : reading_.files_completed);
}

void Monitor::CountCommit(Duration took) {
  const std::lock_guard lock(mutex_);
  ++reading_.commits;
  reading_.commit_time += took;
}

void Monitor::Pause(bool paused) {
  const std::lock_guard lock(mutex_);
  paused_ = paused;
}

void Monitor::Submit(Errand errand) {
  const std::lock_guard lock(mutex_);
  errands_.push_back(std::move(errand));
}

bool Monitor::paused() const {
  const std::lock_guard lock(mutex_);
  return paused_;
}

bool Monitor::has_errands() const {
  const std::lock_guard lock(mutex_);
  return !errands_.empty();
}

std::vector<Monitor::Errand> Monitor::TakeErrands() {
  const std::lock_guard lock(mutex_);
  return std::exchange(errands_, {});
}

}  // namespace millrace
