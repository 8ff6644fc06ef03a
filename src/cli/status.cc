#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/text.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/flow_state.h"
#include "engine/members.h"
#include "engine/restart.h"
#include "web/reports.h"

namespace millrace {
namespace {

using namespace web;

struct Overview {
  std::vector<LedgerEntry> files;
  std::map<std::string, Notice> notices;
  std::vector<LaneStatus> lanes;  // In a cluster.
  std::string pause;              // Why the flow waits, if it does.
};

// The file that it has part-way, if any.
std::string FileOf(const LaneStatus& lane, const Overview& overview) {
  const auto file = std::ranges::find_if(overview.files, [&](const LedgerEntry& entry) {
    return entry.lane == lane.number && entry.status == FileStatus::kRunning && !IsArchive(entry);
  });
  return file == overview.files.end() ? "" : AsUtf8(file->name);
}

Overview Survey(const Flow& flow, StateStore* store) {
  Overview overview;
  std::unordered_set<std::string> in_source;
  if (store != nullptr) {
    const Value pause = store->Slot(kPauseSlot);
    if (!pause.is_null()) overview.pause = "the flow is paused: " + pause.text();
    for (const Notice& notice : store->Notices()) overview.notices[notice.name] = notice;
    store->ForEachFile([&](const LedgerEntry& file) {
      if (file.whereabouts == Whereabouts::kInSource) in_source.insert(file.name);
      if (file.status != FileStatus::kSkipped) return overview.files.push_back(file);
      if (!file.is_tombstone()) overview.notices[file.name] = {file.name, true, WhySkipped(file)};
    });
    for (const LedgerEntry& file : overview.files) {
      const auto notice = overview.notices.find(file.name);
      if (notice != overview.notices.end() && notice->second.ignored) overview.notices.erase(notice);
    }
  }
  // A local folder is cheap to look at, for files that came since the flow last did.
  const Location& folder = flow.source.folders.at(0);
  if (!folder.storage->is_local() || !folder.storage->Stat(folder.path)) return overview;
  for (const Sighting& file : flow.source.make()->Scan()) {
    if (in_source.contains(file.name)) continue;
    const std::string why = file.why.empty() ? std::string(kQueued) : file.why;
    overview.notices.insert({file.name, {file.name, file.state == Sighting::State::kIgnored, why}});
  }
  return overview;
}

Value ToJson(const Overview& overview) {
  Value files = Value::Array();
  Value ignored = Value::Array();
  Value archives;
  for (const LedgerEntry& file : overview.files) (IsArchive(file) ? archives : files).Append(ReportOn(file));
  for (const auto& [name, notice] : overview.notices) (notice.ignored ? ignored : files).Append(ReportOn(notice));
  Value status = Value::Object({{"files", std::move(files)}, {"ignored", std::move(ignored)}});
  if (!overview.pause.empty()) status.Set("pauses", Value::Array({Value::Object({{"why", overview.pause}})}));
  if (!archives.is_null()) status.Set("archives", std::move(archives));
  Value nodes;
  for (const LaneStatus& lane : overview.lanes) {
    const std::string file = FileOf(lane, overview);
    Value node = ReportOn(lane);
    node.Set("file", file.empty() ? Value() : Value(file));
    nodes.Append(std::move(node));
  }
  if (!nodes.is_null()) status.Set("nodes", std::move(nodes));
  return status;
}

// Adds the lists of one flow's status to those of all. With a `flow`, each entry says whose it is.
void Merge(const Value& status, const std::string& flow, Value& all) {
  for (const auto& [key, list] : status.members()) {
    Value merged = Value::Array(all[key].items());
    for (Value entry : list.items()) {
      if (!flow.empty()) entry.Set("flow", flow);
      merged.Append(std::move(entry));
    }
    all.Set(key, std::move(merged));
  }
}

std::string Remark(const LedgerEntry& file) {
  if (file.status == FileStatus::kRunning && !IsArchive(file)) {
    return fmt::format("{}%", 100 * file.position.offset / std::max<uint64_t>(file.stat.size, 1));
  }
  if (AwaitsMore(file)) return WhyWaiting(file);
  std::string place = file.to_put_away        ? "yet to be put away"
                      : file.moved_to.empty() ? ""
                                              : "moved to " + file.moved_to;
  const Value& first = file.notes["duplicate_of"];
  const std::string fate = first.is_null() ? file.error : "a duplicate of " + first.text();
  return fate.empty() || place.empty() ? fate + place : fate + "; " + place;
}

void PrintTable(const Overview& overview) {
  const auto row = [](std::string_view status, auto read, auto delivered, auto filtered, auto rejected,
                      const std::string& name, const std::string& remark) {
    fmt::print("{:<10}{:>12}{:>12}{:>12}{:>10}  {}\n", status, read, delivered, filtered, rejected,
               Printable(remark.empty() ? name : fmt::format("{} ({})", name, remark)));
  };
  row("STATUS", "READ", "DELIVERED", "FILTERED", "REJECTED", "FILE", "");
  for (const LedgerEntry& file : overview.files) {
    const Totals& sum = file.totals;
    if (IsArchive(file)) {
      row(StatusOf(file), "", "", "", "", file.name, Remark(file));
    } else {
      row(StatusOf(file), sum.read(), sum.delivered, sum.filtered, sum.rejected, file.name, Remark(file));
    }
  }
  for (const auto& [name, notice] : overview.notices) {
    row(notice.ignored ? "ignored" : "waiting", "", "", "", "", name, notice.why);
  }
  if (!overview.pause.empty()) fmt::print("\n{}\n", Printable(overview.pause));
  constexpr std::string_view kLaneRow = "{:<10}{:>6}{:>8}  {:<30}  {}\n";
  if (overview.lanes.empty()) return;
  fmt::print("\n");
  fmt::print(kLaneRow, "STATUS", "LANE", "EPOCH", "NODE", "FILE");
  for (const LaneStatus& lane : overview.lanes) {
    fmt::print(kLaneRow, ConditionOf(lane), lane.number, lane.epoch, Printable(lane.node),
               Printable(FileOf(lane, overview)));
  }
}

}  // namespace

ExitStatus StatusCommand(const std::string& flow_path, const RunArguments& arguments, bool json, const Stop& stop) {
  const FlowFile file(flow_path, stop, arguments.flume);
  const bool several = file.flows().size() > 1;
  Value all = Value::Object({{"files", Value::Array()}});
  for (const Flow& flow : file.flows()) {
    const FlowState place(file, flow, arguments.state, stop);
    Overview overview = Survey(flow, place.View().get());
    for (auto& [name, notice] : overview.notices) {
      if (!notice.ignored && !overview.pause.empty()) notice.why = "the flow is paused";
    }
    if (place.cluster() != nullptr) overview.lanes = place.cluster()->Lanes();
    if (json) {
      Merge(ToJson(overview), several ? flow.name : "", all);
      continue;
    }
    if (several) fmt::print("{}{}:\n", &flow == file.flows().data() ? "" : "\n", Printable(flow.name));
    PrintTable(overview);
  }
  if (json) fmt::print("{}\n", all.ToJson());
  return kAllWell;
}

}  // namespace millrace
