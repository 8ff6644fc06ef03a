#include "web/reports.h"

#include <fmt/core.h>

#include <array>

#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "engine/members.h"

namespace millrace::web {
namespace {

Value Text(std::string_view bytes) { return AsUtf8(MaskSecrets(bytes)); }
Value EpochSeconds(WallTime time) { return static_cast<int64_t>(std::chrono::system_clock::to_time_t(time)); }

Value Diagram(const Flow& flow, const Links& links, Monitor::Reading& reading) {
  Value nodes = Value::Array();
  for (const NodeId id : links) {
    const Node& node = flow.nodes[id];
    Value next = Value::Array();
    for (const Links& branch : node.branches) {
      const Value children = Diagram(flow, branch, reading);
      for (const Value& child : children.items()) next.Append(child);
    }
    const auto* sink = std::get_if<SinkPlan>(&node.plan);
    const std::string target = sink == nullptr ? "" : sink->target ? sink->target->name : sink->file_name;
    const Monitor::NodeCounts& counts = reading.nodes[node.name];
    nodes.Append(Value::Object({{"name", Text(node.name)},
                                {"kind", sink != nullptr ? "sink" : "step"},
                                {"target", Text(target)},
                                {"rows", counts.rows},
                                {"rejected", counts.rejected},
                                {"next", std::move(next)},
                                {"on_error", Diagram(flow, node.on_error, reading)}}));
  }
  return nodes;
}

void AddOutlook(const Outlook& outlook, Value& report) {
  report.Set("backlog",
             Value::Object({{"files", outlook.waiting_files},
                            {"bytes", outlook.waiting_bytes},
                            {"since", outlook.waiting_since ? EpochSeconds(*outlook.waiting_since) : Value()}}));
  Value overdue = Value::Array();
  for (const Outlook::Expected& expected : outlook.expected) {
    if (expected.missed)
      overdue.Append(Value::Object({{"match", expected.name}, {"due", EpochSeconds(*expected.missed)}}));
  }
  report.Set("overdue", std::move(overdue));
}

}  // namespace

std::string_view PhaseName(Monitor::Phase phase) {
  constexpr std::array kNames{"starting", "running", "retrying", "paused", "standing_by", "stopped"};
  return kNames[static_cast<size_t>(phase)];
}

bool AwaitsMore(const LedgerEntry& file) {
  return file.role == Role::kGrowing && file.status == FileStatus::kCompleted &&
         file.whereabouts == Whereabouts::kInSource;
}

std::string_view StatusOf(const LedgerEntry& file) { return AwaitsMore(file) ? "waiting" : StatusName(file.status); }

// A quote that is never closed holds up all that follows it, and this is where that shows.
std::string WhyWaiting(const LedgerEntry& file) {
  if (file.stat.size <= file.position.offset) return "it is followed";
  return fmt::format("it is followed, and {} bytes from line {} on are no whole record yet",
                     file.stat.size - file.position.offset, file.position.line);
}

std::string WhySkipped(const LedgerEntry& file) {
  if (file.role == Role::kCopy) return "it is a copy of " + file.first_name;
  return file.role == Role::kBystander ? "it was rotated before it was followed" : "it was there before the first run";
}

std::string_view ConditionOf(const LaneStatus& lane) { return lane.live ? "live" : lane.has_work ? "lost" : "left"; }

Value ReportOn(const LedgerEntry& file) {
  const Totals& totals = file.totals;
  Value written = Value::Object();
  for (const auto& [sink, count] : totals.written) written.Set(sink, count);
  Value entry = Value::Object({{"name", AsUtf8(file.name)},
                               {"status", StatusOf(file)},
                               {"read", totals.read()},
                               {"delivered", totals.delivered},
                               {"filtered", totals.filtered},
                               {"rejected", totals.rejected},
                               {"written", written},
                               {"size", file.stat.size},
                               {"offset", file.position.offset},
                               {"resumed_from_byte", file.resumed_from_byte}});
  if (file.id != 0) entry.Set("id", file.id);
  if (file.started != WallTime()) entry.Set("started", EpochSeconds(file.started));
  if (file.finished != WallTime() && file.status != FileStatus::kRunning)
    entry.Set("finished", EpochSeconds(file.finished));
  if (file.lane != 0) entry.Set("lane", file.lane);
  if (IsArchive(file)) entry.Set("is_archive", true);
  if (const auto archive = ArchiveOf(file)) entry.Set("member_of", AsUtf8(*archive));
  if (totals.withdrawn > 0) entry.Set("withdrawn", totals.withdrawn);
  if (totals.rejected_results > 0) entry.Set("rejected_results", totals.rejected_results);
  if (!file.error.empty()) entry.Set("error", AsUtf8(file.error));
  if (!file.moved_to.empty()) entry.Set("moved_to", AsUtf8(file.moved_to));
  if (const Value& first = file.notes["duplicate_of"]; !first.is_null()) entry.Set("duplicate_of", first);
  if (file.to_put_away) entry.Set("why", "it has yet to be put away");
  if (AwaitsMore(file)) entry.Set("why", WhyWaiting(file));
  return entry;
}

Value ReportOn(const Notice& notice) {
  Value entry =
      notice.ignored ? Value::Object({{"name", AsUtf8(notice.name)}}) : ReportOn(LedgerEntry{.name = notice.name});
  entry.Set("status", notice.ignored ? "ignored" : "waiting");
  entry.Set("why", Text(notice.why));
  return entry;
}

Value ReportOn(const LaneStatus& lane) {
  return Value::Object(
      {{"node", AsUtf8(lane.node)}, {"status", ConditionOf(lane)}, {"lane", lane.number}, {"epoch", lane.epoch}});
}

Value ReportOn(const ServedFlow& served) {
  const Flow& flow = served.flow();
  Monitor::Reading reading = served.monitor().Read();
  const Monitor::Counts& counts = reading.counts;
  Value seconds = Value::Array();
  for (const Monitor::Second& second : reading.seconds) {
    seconds.Append(Value::Array({second.time, second.records, second.bytes}));
  }
  Value report = Value::Object({{"name", Text(flow.name)},
                                {"source", flow.source.folders.empty() ? Value() : Text(flow.source.folders[0].Uri())},
                                {"phase", PhaseName(reading.phase)},
                                {"paused", served.monitor().paused()},
                                {"error", reading.error.empty() ? Value() : Text(reading.error)},
                                {"now", EpochSeconds(WallNow())},
                                {"read", counts.delivered + counts.filtered + counts.rejected},
                                {"delivered", counts.delivered},
                                {"filtered", counts.filtered},
                                {"rejected", counts.rejected},
                                {"rejected_at_parse", reading.nodes[""].rejected},
                                {"bytes", counts.bytes},
                                {"files_completed", reading.files_completed},
                                {"files_failed", reading.files_failed},
                                {"commits", reading.commits},
                                {"throughput", std::move(seconds)},
                                {"steps", Diagram(flow, flow.entry, reading)},
                                {"on_complete", Diagram(flow, flow.on_complete, reading)},
                                {"on_failure", Diagram(flow, flow.on_failure, reading)},
                                {"replay", served.replay()}});
  if (const Progress progress = served.progress(); progress.file != 0) {
    report.Set("reading", Value::Object({{"id", progress.file},
                                         {"name", AsUtf8(progress.name)},
                                         {"size", progress.size},
                                         {"offset", progress.offset},
                                         {"records", progress.records}}));
  }
  AddOutlook(served.outlook(), report);
  return report;
}

Value SearchFiles(const ServedFlow& served, const FileSearch& search) {
  const std::string text = AsciiLower(search.text);
  const auto fits = [&](std::string_view name, std::string_view status) {
    return (search.status.empty() || status == search.status) && AsciiLower(name).find(text) != std::string::npos;
  };
  Value files = Value::Array();
  Value unread = Value::Array();
  Value nodes = Value::Array();
  size_t unread_count = 0;
  bool has_more = false;
  if (const std::unique_ptr<StateStore> store = served.View()) {
    const auto may_fit = [&](std::string_view name, FileStatus status) {
      return fits(name, status == FileStatus::kSkipped ? "ignored" : StatusName(status)) ||
             (status == FileStatus::kCompleted && served.flow().source.follow && fits(name, "waiting"));
    };
    store->Search(may_fit, search.before, [&](const LedgerEntry& file) {
      const bool is_skipped = file.status == FileStatus::kSkipped;
      if (file.is_tombstone() || !(is_skipped || fits(file.name, StatusOf(file)))) return true;
      has_more = files.items().size() == search.limit;
      if (has_more) return false;
      Value entry = is_skipped ? ReportOn(Notice{file.name, true, WhySkipped(file)}) : ReportOn(file);
      entry.Set("id", file.id);
      files.Append(std::move(entry));
      return true;
    });
    for (const Notice& notice : store->Notices()) {
      if (fits(notice.name, notice.ignored ? "ignored" : "waiting") && unread_count++ < search.limit) {
        unread.Append(ReportOn(notice));
      }
    }
  }
  for (const LaneStatus& lane : served.Lanes()) nodes.Append(ReportOn(lane));
  return Value::Object({{"files", std::move(files)},
                        {"more", has_more},
                        {"unread", std::move(unread)},
                        {"unread_count", unread_count},
                        {"nodes", std::move(nodes)}});
}

}  // namespace millrace::web
