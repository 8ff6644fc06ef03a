#include "web/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <map>

#include "base/utf8.h"
#include "state/ledger.h"

namespace millrace::web {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

class Families {
 public:
  void SetFlow(const std::string& name) { flow_ = AsUtf8(name); }

  void Counter(std::string_view name, const char* help, uint64_t value, Labels labels = {}) {
    Add(name, help, MetricType::Counter, std::move(labels)).counter.value = static_cast<double>(value);
  }

  void Gauge(std::string_view name, const char* help, double value, Labels labels = {}) {
    Add(name, help, MetricType::Gauge, std::move(labels)).gauge.value = value;
  }

  void Summary(std::string_view name, const char* help, uint64_t count, double sum) {
    auto& summary = Add(name, help, MetricType::Summary, {}).summary;
    summary.sample_count = count;
    summary.sample_sum = sum;
  }

  std::string Serialize() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  prometheus::ClientMetric& Add(std::string_view name, const char* help, MetricType type, Labels labels) {
    const std::string full = "millrace_" + std::string(name);
    auto family = std::ranges::find(families_, full, &prometheus::MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {full, help, type});
    labels.insert(labels.begin(), {"flow", flow_});
    return family->metric.emplace_back(prometheus::ClientMetric{.label = std::move(labels)});
  }

  std::string flow_;
  std::vector<prometheus::MetricFamily> families_;
};

void AddWork(const Monitor::Reading& reading, Families& out) {
  using enum Monitor::Phase;
  for (const Monitor::Phase phase : {kStarting, kRunning, kRetrying, kPaused, kStandingBy, kStopped}) {
    out.Gauge("flow_phase", "1 for the phase that the flow is in.", phase == reading.phase ? 1 : 0,
              {{"phase", std::string(PhaseName(phase))}});
  }
  const Monitor::Counts& counts = reading.counts;
  constexpr const char* kRecords = "Records read, by what became of them.";
  out.Counter("records_total", kRecords, counts.delivered, {{"outcome", "delivered"}});
  out.Counter("records_total", kRecords, counts.filtered, {{"outcome", "filtered"}});
  out.Counter("records_total", kRecords, counts.rejected, {{"outcome", "rejected"}});
  out.Counter("rejects_total", "Records rejected.", counts.rejected);
  out.Counter("read_bytes_total", "Bytes read from the source.", counts.bytes);
  out.Counter("files_total", "Files finished.", reading.files_completed, {{"outcome", "completed"}});
  out.Counter("files_total", "Files finished.", reading.files_failed, {{"outcome", "failed"}});
  out.Counter("retries_total", "Times that an error made the flow start again from its last commit.", reading.retries);
  out.Summary("commit_seconds", "Time to make a commit durable.", reading.commits, Seconds(reading.commit_time));
  for (const auto& [node, own] : reading.nodes) {
    if (node.empty()) continue;
    out.Counter("node_rows_total", "Rows given to a step or a sink.", own.rows, {{"node", node}});
    out.Counter("node_rejects_total", "Rows that it rejected, groups among them.", own.rejected, {{"node", node}});
  }
}

void AddOutlook(const Outlook& outlook, Families& out) {
  out.Gauge("backlog_files", "Files in the source that are not yet read to their end.", outlook.waiting_files);
  out.Gauge("backlog_bytes", "Their unread bytes.", outlook.waiting_bytes);
  out.Gauge("oldest_waiting_file_age_seconds", "How long the oldest of them has waited.",
            outlook.waiting_since ? Seconds(WallNow() - *outlook.waiting_since) : 0);
  std::map<std::string, bool> missing;  // One match can be due at several times, and a series must not repeat.
  for (const Outlook::Expected& expected : outlook.expected) missing[expected.name] |= expected.missed.has_value();
  for (const auto& [match, is_missing] : missing) {
    out.Gauge("expected_file_missing", "1 while a file that was due has not come.", is_missing ? 1 : 0,
              {{"match", match}});
  }
}

}  // namespace

std::string Metrics(const ServedFlows& flows) {
  Families out;
  for (const auto& served : flows) {
    out.SetFlow(served->flow().name);
    AddWork(served->monitor().Read(), out);
    AddOutlook(served->outlook(), out);
  }
  return out.Serialize();
}

}  // namespace millrace::web
