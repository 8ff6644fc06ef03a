#include "dialects/flume/journal.h"

#include <fmt/core.h>

#include <utility>

#include "base/java.h"
#include "base/log.h"
#include "dialects/flume/headers.h"
#include "expr/date_pattern.h"
#include "storage/path.h"

namespace millrace::flume {
namespace {

class JournalStep final : public Step {
 public:
  explicit JournalStep(std::shared_ptr<Journal> journal) : journal_(std::move(journal)) {}

  void Process(Batch& batch, Outlet& out) override {
    if (kind_.empty()) {
      const bool is_first = out.RecordsBeforeBlock() == 0;
      kind_ = journal_->NoteStart(out.file().name, is_first);
      unsaved_.files += is_first ? 1 : 0;
    }
    const Cell* bodies = batch.columns()[0].cells;
    for (const Row row : batch.selection()) unsaved_.bytes += bodies[row].size;
    unsaved_.events += batch.selection().size();
    out.Emit(batch);
  }

  void Finish(Ending /*ending*/, Outlet& out) override {
    if (!kind_.empty()) LogInfo("End processing {} file: {}", std::exchange(kind_, {}), NameOf(out.file().name));
  }

  // Counted at commits, so that a flow which keeps starting over while a sink is down does not look busy.
  void Save(StepState& /*state*/) override { journal_->Add(std::exchange(unsaved_, {})); }

 private:
  std::shared_ptr<Journal> journal_;
  std::string_view kind_;  // Of the open file, once it has given a line.
  Journal::Counts unsaved_;
};

void LogEvent(std::string_view source, std::string_view event, std::string_view name) {
  LogInfo("Source {} received event: entry_{} file {}", source, event, NameOf(name));
}

}  // namespace

void Journal::NoteScan(const std::vector<Sighting>& files) {
  std::unordered_set<std::string> names;
  for (const Sighting& file : files) {
    if (file.state != Sighting::State::kIgnored) names.insert(file.name);
  }
  const std::lock_guard lock(mutex_);
  if (!listed_) listed_ = discovered_ = names;
  for (const std::string& name : *listed_) {
    if (names.contains(name)) continue;
    LogEvent(source_, "delete", name);
    discovered_.erase(name);
  }
  listed_ = std::move(names);
}

std::string_view Journal::NoteStart(const std::string& name, bool is_first) {
  const std::lock_guard lock(mutex_);
  const bool discovered = discovered_.erase(name) > 0;
  const std::string_view kind = !is_first ? "modified" : discovered ? "discovered" : "new";
  LogEvent(source_, discovered ? "discover" : is_first ? "create" : "modify", name);
  LogInfo("{} started processing {} file: {}", source_, kind, NameOf(name));
  return kind;
}

void Journal::Add(const Counts& counts) {
  const std::lock_guard lock(mutex_);
  counts_ = {counts_.files + counts.files, counts_.events + counts.events, counts_.bytes + counts.bytes};
  if (counts.events > 0) last_event_ = WallNow();
  if (counts.files > 0) last_file_ = WallNow();
}

Value::Member Journal::Metrics() const {
  using namespace std::chrono;
  static const DatePattern human("yyyy-MM-dd_HH:mm:ss.SSS", DatePattern::kLocalZone);
  const std::lock_guard lock(mutex_);
  const Duration age = WallNow() - started_;
  const std::string running =
      fmt::format("{} {}:{}:{}", age / days(1), age / hours(1) % 24, age / minutes(1) % 60, age / seconds(1) % 60);
  const int64_t busy_seconds = (last_event_ - started_) / seconds(1);

  Value group = Value::Object({{"Type", "SOURCE"}});
  // Flume gives every value as a string.
  const auto add = [&](std::string_view name, auto value) { group.Set(name, fmt::format("{}", value)); };
  add("FilesCount", counts_.files);
  add("EventCount", counts_.events);
  add("EventThroughput", counts_.events / std::max<int64_t>(busy_seconds, 1));
  add("CountSizeProcBytes", counts_.bytes);
  add("CountSizeProcKb", counts_.bytes >> 10);
  add("CountSizeProcMb", fmt::format("{:#}", static_cast<double>(counts_.bytes) / (1 << 20)));
  add("LastEventSent", EpochMillis(last_event_));
  add("LastFileSent", EpochMillis(last_file_));
  add("StarTime", EpochMillis(started_));
  add("LastEventSent_Human", human.Format(last_event_));
  add("LastFileSent_Human", human.Format(last_file_));
  add("StartTime_Human", human.Format(started_));
  add("RunningTime", counts_.events > 0 ? running : "no events");
  return {"SOURCE." + source_, std::move(group)};
}

StepPlan PlanJournalStep(std::shared_ptr<Journal> journal) {
  return {.make = [journal = std::move(journal)] { return std::make_unique<JournalStep>(journal); }, .ordered = true};
}

}  // namespace millrace::flume
