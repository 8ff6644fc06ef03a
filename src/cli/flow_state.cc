#include "cli/flow_state.h"

#include <fmt/core.h>

#include "net/postgres.h"
#include "state/sqlite_store.h"
#include "storage/uri.h"

namespace millrace {

FlowState::FlowState(const FlowFile& file, const Flow& flow, const std::string& given, const Stop& stop)
    : flow_(flow.name), folder_(file.StateFolderOf(flow)) {
  if (IsPostgresUrl(given)) {
    ClusterOptions options = flow.cluster;
    options.one_at_a_time |= flow.source.follow.has_value();  // Rotation ties one file to the next.
    cluster_ = MakePostgresCluster(given, flow_, options, stop);
  } else if (IsUri(given) || given.find("host=") != std::string::npos || given.find("password=") != std::string::npos) {
    throw Error(Fault::kUsage, "--state takes a local folder, or a postgresql:// URL");
  } else if (!given.empty()) {
    folder_ = Absolute(given);
  }
}

std::string FlowState::SpoolFolder() const { return StatePath(folder_, flow_, ".spool"); }

std::unique_ptr<StateStore> FlowState::View() const {
  return cluster_ ? cluster_->View() : ViewSqliteStore(folder_, flow_);
}

std::unique_ptr<StateStore> FlowState::Open() const {
  if (!cluster_) return OpenSqliteStore(folder_, flow_);
  for (const LaneStatus& lane : cluster_->Lanes()) {
    if (lane.live)
      throw Error(Fault::kExists, fmt::format("the flow {} is running on {}", flow_, lane.node),
                  "stop every node first");
  }
  std::unique_ptr<StateStore> store = cluster_->View();
  if (!store) throw Error(Fault::kNotFound, "no flow has kept its state in that database", "check the URL");
  return store;
}

void FlowState::RequireOutOfSight(const SourcePlan& plan) const {
  const std::string database = StatePath(folder_, flow_, ".db");
  const Location& root = plan.folders.at(0);
  if (!root.storage->is_local() || !database.starts_with(root.path + "/") ||
      database.find("/.millrace", root.path.size()) != std::string::npos) {
    return;
  }
  const std::unique_ptr<Source> source = plan.make();
  for (const Sighting& file : source->Scan()) {
    if (file.state == Sighting::State::kIgnored || source->Locate(file.name).path != database) continue;
    throw Error(Fault::kUsage, fmt::format("the flow {} would read its own state in {}", flow_, folder_),
                "give --state a folder outside the source");
  }
}

}  // namespace millrace
