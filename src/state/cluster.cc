#include "state/cluster.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <thread>

#include "base/checksum.h"
#include "base/log.h"
#include "base/system.h"
#include "state/sql_store.h"

namespace millrace {
namespace {

constexpr SqlStore::Dialect kDialect = SqlStore::Dialect::kPostgres;

// `label` is the application_name of the owner's connections.
constexpr std::array kTables{
    R"(CREATE TABLE millrace_lanes (
         flow BIGINT, lane BIGINT, epoch BIGINT NOT NULL DEFAULT 0, node BYTEA NOT NULL DEFAULT '',
         label TEXT NOT NULL DEFAULT '', expires TIMESTAMPTZ NOT NULL DEFAULT '-infinity',
         has_work BOOLEAN NOT NULL DEFAULT false, PRIMARY KEY (flow, lane)))",
    "CREATE TABLE millrace_claims (flow BIGINT, name BYTEA, lane BIGINT NOT NULL, PRIMARY KEY (flow, name))",
};

// In these, $1, $2 and $3 are the flow, the lane and the epoch. The lock makes a takeover wait for the transaction.
const std::string kOurLane = "SELECT 1 FROM millrace_lanes WHERE (flow, lane, epoch) = ($1, $2, $3) FOR SHARE";
const std::string kUnsettled = "SELECT FROM millrace_files WHERE (flow, lane, unsettled) = ($1, $2, 1)";
const std::string kRelease = "DELETE FROM millrace_claims claim WHERE (flow, lane) = ($1, $2) AND EXISTS (" + kOurLane +
                             ") AND NOT EXISTS (" + kUnsettled + " AND name = claim.name)";
const std::string kExpiry = "clock_timestamp() + $4 * interval '1 microsecond'";

std::string ThisNode() { return fmt::format("{}:{}", HostName(), getpid()); }

// A lease runs out a little early, which leaves the other nodes time to notice within the whole of it.
int64_t TermOf(Duration lease) { return std::chrono::duration_cast<std::chrono::microseconds>(lease * 3 / 4).count(); }

class LaneStore final : public SqlStore, Lane {
 public:
  struct Lease {
    int64_t lane;
    int64_t epoch;
    Duration length;
    std::function<void()> on_end;
  };

  LaneStore(std::unique_ptr<Sql> sql, std::unique_ptr<Sql> for_renewals, const std::string& flow, Lease lease)
      : SqlStore(std::move(sql), kDialect, flow, lease.lane),
        lease_(std::move(lease)),
        renewer_([this, sql = std::move(for_renewals)] { Renew(*sql); }) {}

  ~LaneStore() override {
    ended_.Request();
    lease_.on_end();
  }

  Lane* lane() override { return this; }

 private:
  int64_t number() const override { return lane_; }
  int64_t epoch() const override { return lease_.epoch; }

  void Check() override { Require(Run(kOurLane, {flow_, lane_, epoch()})); }
  void Fence(Sql& sql) override { Require(sql.Run(kOurLane, {flow_, lane_, epoch()})); }

  bool Claim(const std::string& name) override {
    const bool claimed = Run("INSERT INTO millrace_claims AS claim SELECT $1, $4, $2 WHERE EXISTS (" + kOurLane +
                                 ") ON CONFLICT (flow, name) DO UPDATE SET lane = $2 WHERE claim.lane = $2 RETURNING 1",
                             {flow_, lane_, epoch(), name})
                             .has_value();
    if (!claimed) Check();
    return claimed;
  }

  void Release(const std::string& name) override { Run(kRelease + " AND name = $4", {flow_, lane_, epoch(), name}); }
  void ReleaseAll() override { Run(kRelease, {flow_, lane_, epoch()}); }
  uint64_t NextNumber(const std::string& counter) override { return Count(counter); }

  void Leave() override {
    ReleaseAll();
    ended_.Request();
    renewer_.join();
    Run("UPDATE millrace_lanes SET expires = '-infinity', has_work = EXISTS (" + kUnsettled +
            ") WHERE (flow, lane, epoch) = ($1, $2, $3)",
        {flow_, lane_, epoch()});
  }

  void Require(std::optional<int64_t> our_lane) const {
    if (!our_lane) throw Error(Fault::kFenced, fmt::format("another node has taken lane {} over", lane_));
  }

  // On a connection of its own, so that a long commit does not look like silence. If it fails, the lease runs out.
  void Renew(Sql& sql) const {
    try {
      while (ended_.Sleep(lease_.length / 6)) {
        sql.Run("UPDATE millrace_lanes SET expires = " + kExpiry + " WHERE (flow, lane, epoch) = ($1, $2, $3)",
                {flow_, lane_, epoch(), TermOf(lease_.length)});
      }
    } catch (const Error& error) {
      LogDebug("cannot renew the lease on lane {}: {}", lane_, error.what());
    }
  }

  const Lease lease_;
  Stop ended_;
  std::jthread renewer_;
};

class PostgresCluster final : public Cluster {
 public:
  PostgresCluster(std::string url, std::string flow, const ClusterOptions& options, const Stop& stop)
      : url_(std::move(url)), flow_(std::move(flow)), options_(options), stop_(stop) {
    CheckPostgresUrl(url_);
  }

  std::unique_ptr<StateStore> Join() override {
    return WithConnection([&](Sql& sql) -> std::unique_ptr<StateStore> {
      MakeTables(sql);
      for (;;) {
        std::vector<Entry> lanes = List(sql);
        const bool is_full = options_.one_at_a_time && std::ranges::any_of(lanes, &Entry::live);
        if (is_full) return nullptr;
        if (auto store = LeaseAny(sql, lanes, false)) return store;
        if (options_.one_at_a_time && !lanes.empty()) return nullptr;
        sql.Run("INSERT INTO millrace_lanes (flow, lane) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                {SqlStore::IdOf(flow_), static_cast<int64_t>(lanes.size() + 1)});
      }
    });
  }

  std::unique_ptr<StateStore> Adopt() override {
    return WithConnection([&](Sql& sql) { return LeaseAny(sql, List(sql), true); });
  }

  std::unique_ptr<StateStore> View() override {
    std::unique_ptr<Sql> sql = Connect("millrace");
    return SqlStore::HasTables(*sql, kDialect) ? std::make_unique<SqlStore>(std::move(sql), kDialect, flow_) : nullptr;
  }

  std::vector<LaneStatus> Lanes() override {
    const std::vector<Entry> lanes = WithConnection([&](Sql& sql) { return List(sql); });
    return {lanes.begin(), lanes.end()};
  }

 private:
  struct Entry : LaneStatus {
    std::string label;
  };

  std::unique_ptr<Sql> Connect(std::string label) const {
    constexpr Duration kLeastPatience = std::chrono::seconds(15);
    return ConnectToPostgres({url_, std::move(label), std::max(2 * options_.lease, kLeastPatience)}, stop_);
  }

  template <typename Work>
  std::invoke_result_t<Work, Sql&> WithConnection(Work work) {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Sql> sql = sql_ ? std::move(sql_) : Connect("millrace");  // One that fails is not used again.
    auto result = work(*sql);
    sql_ = std::move(sql);
    return result;
  }

  static void MakeTables(Sql& sql) {
    if (SqlStore::HasTables(sql, kDialect)) return;
    sql.Transaction([&] {
      sql.Run("SELECT 1 FROM pg_advisory_xact_lock($1)", {SqlStore::IdOf("millrace_format")});
      if (SqlStore::HasTables(sql, kDialect)) return;
      SqlStore::MakeTables(sql, kDialect);
      for (const char* statement : kTables) sql.Defer(statement);
    });
  }

  // A node whose connections have closed is not waited for. Fencing makes that safe even if it is alive.
  std::vector<Entry> List(Sql& sql) {
    std::vector<Entry> lanes;
    has_tables_ = has_tables_ || SqlStore::HasTables(sql, kDialect);
    if (!has_tables_) return lanes;
    sql.Query(R"(SELECT lane, epoch, node, has_work, label,
                   expires > clock_timestamp() AND EXISTS (SELECT FROM pg_stat_activity WHERE application_name = label)
                 FROM millrace_lanes WHERE flow = $1 ORDER BY lane)",
              {SqlStore::IdOf(flow_)}, [&](const Sql::Row& row) {
                const std::string label(row.Bytes(4));
                const bool live = row.Integer(5) != 0 && !ended_.contains(label);
                lanes.push_back(
                    {{row.Integer(0), row.Integer(1), std::string(row.Bytes(2)), live, row.Integer(3) != 0}, label});
              });
    return lanes;
  }

  std::unique_ptr<StateStore> LeaseAny(Sql& sql, std::vector<Entry> lanes, bool only_with_work) {
    std::ranges::stable_partition(lanes, &Entry::has_work);
    for (const Entry& lane : lanes) {
      if (lane.live || (only_with_work && !lane.has_work)) continue;
      if (auto store = Lease(sql, lane)) return store;
    }
    return nullptr;
  }

  // Null if another node was quicker.
  std::unique_ptr<StateStore> Lease(Sql& sql, const Entry& lane) {
    // A paused owner may be holding locks.
    sql.Run(R"(SELECT pg_terminate_backend(pid) FROM pg_stat_activity
               WHERE convert_to(application_name, 'UTF8') = $1 AND $1 <> '' AND usename = current_user)",
            {lane.label});
    const std::string label = "millrace " + RandomToken();
    std::unique_ptr<Sql> own = Connect(label);
    std::unique_ptr<Sql> for_renewals = Connect(label);
    const std::optional<int64_t> epoch = own->Run(
        "UPDATE millrace_lanes SET epoch = epoch + 1, has_work = true, expires = " + kExpiry +
            ", node = $5, label = convert_from($6, 'UTF8') WHERE (flow, lane, epoch) = ($1, $2, $3) RETURNING epoch",
        {SqlStore::IdOf(flow_), lane.number, lane.epoch, TermOf(options_.lease), ThisNode(), label});
    ended_.erase(lane.label);
    if (!epoch) return nullptr;
    if (lane.has_work) LogInfo("{} takes over lane {} from {}", flow_, lane.number, lane.node);
    const auto on_end = [this, label] {
      const std::lock_guard lock(mutex_);
      ended_.insert(label);
    };
    return std::make_unique<LaneStore>(std::move(own), std::move(for_renewals), flow_,
                                       LaneStore::Lease{lane.number, *epoch, options_.lease, on_end});
  }

  const std::string url_;
  const std::string flow_;
  const ClusterOptions options_;
  const Stop& stop_;

  std::mutex mutex_;
  std::unique_ptr<Sql> sql_;
  bool has_tables_ = false;
  std::set<std::string> ended_;  // The labels of our own leases that are over, which the server may not know yet.
};

}  // namespace

void ClaimOrWait(Lane& lane, const std::string& name, const Stop& stop) {
  constexpr Duration kPause = std::chrono::milliseconds(10);
  constexpr Duration kPatienceWhenStopping = std::chrono::seconds(2);
  for (const Instant start = Now(); !lane.Claim(name); std::this_thread::sleep_for(kPause)) {
    if (stop.requested() && Now() - start > kPatienceWhenStopping)
      throw Error(Fault::kUnavailable, "another node has " + name);
  }
}

std::unique_ptr<Cluster> MakePostgresCluster(const std::string& url, const std::string& flow,
                                             const ClusterOptions& options, const Stop& stop) {
  return std::make_unique<PostgresCluster>(url, flow, options, stop);
}

}  // namespace millrace
