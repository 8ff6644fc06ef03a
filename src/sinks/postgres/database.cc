#include "sinks/postgres/database.h"

#include <fmt/format.h>
#include <libpq-fe.h>

#include <array>

#include "base/checksum.h"
#include "base/text.h"
#include "base/units.h"
#include "sinks/postgres/table.h"

namespace millrace::pg {
namespace {

constexpr std::string_view kFormat = "1";

constexpr std::array kTables{
    "CREATE TABLE IF NOT EXISTS millrace_progress (key text PRIMARY KEY, format integer NOT NULL, owner text NOT NULL, "
    "epoch bigint NOT NULL, sequence bigint NOT NULL)",
    "CREATE TABLE IF NOT EXISTS millrace_commits (key text, sequence bigint, part integer, bytes bytea NOT NULL, "
    "PRIMARY KEY (key, sequence, part))",
};

// Locks must be followed by a fresh look at the row, whatever the server's default.
constexpr const char* kBegin = "BEGIN ISOLATION LEVEL READ COMMITTED";

// A locked row has its holder's transaction as xmax. One that is already writing its commit finishes it first.
constexpr const char* kEndPreviousOwner = R"(
SELECT pg_terminate_backend(pid) FROM millrace_progress p JOIN pg_stat_activity ON backend_xid = p.xmax
WHERE key = $1 AND ($2::bigint = 0 OR epoch <= $2) AND format = $3 AND application_name LIKE 'millrace%')";

constexpr const char* kClaim = R"(
INSERT INTO millrace_progress AS p (key, epoch, format, owner, sequence) VALUES ($1, greatest($2::bigint, 1), $3, $4, 0)
ON CONFLICT (key) DO UPDATE SET owner = $4, epoch = CASE WHEN $2 = 0 THEN p.epoch + 1 ELSE $2 END
WHERE ($2 = 0 OR p.epoch <= $2) AND p.format = $3)";

bool HasProgressTables(Postgres& connection) {
  const char* query =
      "SELECT WHERE to_regclass('millrace_progress') IS NOT NULL AND to_regclass('millrace_commits') IS NOT NULL";
  return PQntuples(connection.Run(query).get()) > 0;
}

Error NoRightToKeepProgress(Postgres& connection) {
  const std::string role = QuoteIdentifier(PQuser(connection.get()));
  return {
      Fault::kDenied, fmt::format("the role {} may not keep the flow's progress in {}", role, connection.name()),
      fmt::format("have this run, in a schema on the role's search path: {}; GRANT SELECT, INSERT, UPDATE, DELETE ON "
                  "millrace_progress, millrace_commits TO {}",
                  fmt::join(kTables, "; "), role)};
}

// Returns whether the tables exist.
bool CheckRights(Postgres& connection) {
  const bool exist = HasProgressTables(connection);
  const char* lacking = R"(
SELECT FROM unnest('{millrace_progress,millrace_commits}'::text[]) name, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
WHERE NOT has_table_privilege(name, privilege))";
  if (exist ? PQntuples(connection.Run(lacking).get()) > 0 : !MayCreateIn(connection, "")) {
    throw NoRightToKeepProgress(connection);
  }
  return exist;
}

uint64_t NumberAt(const Postgres::Result& result, int row, int column) {
  return ParseInteger(PQgetvalue(result.get(), row, column)).value_or(0);
}

}  // namespace

Database::Database(const Postgres::Options& options, const Stop& stop)
    : connection_(options, stop),
      transaction_(connection_, [this] { Begin(); }),
      timeout_(options.timeout),
      stop_(stop),
      owner_(RandomToken()) {}

Destination::History Database::TakeOver(const std::string& key, int64_t epoch, uint64_t known) {
  key_ = key;
  if (!CheckRights(connection_)) {
    for (const char* statement : kTables) {
      if (const Postgres::Result error = TryToCreate(connection_, statement)) {
        throw connection_.Failure(*error, "create the tables for the flow's progress");
      }
    }
  }

  const std::vector<Postgres::Result> results = Claim(epoch, known);
  const Postgres::Result& progress = results[3];
  if (const char* format = PQgetvalue(progress.get(), 0, 0); format != kFormat) {
    throw Error(Fault::kCorrupt,
                fmt::format("the flow's progress in {} has format {}, and this millrace knows only {}",
                            connection_.name(), format, kFormat),
                "run the version that wrote it, or a later one");
  }
  if (PQgetvalue(progress.get(), 0, 1) != owner_) {
    throw Error(Fault::kInterrupted, fmt::format("another node has taken over in {}", connection_.name()));
  }

  History history{.last = NumberAt(progress, 0, 2)};
  const Postgres::Result& parts = results[4];
  for (int row = 0; row < PQntuples(parts.get()); ++row) {
    const uint64_t sequence = NumberAt(parts, row, 0);
    if (history.records.empty() || history.records.back().sequence != sequence) history.records.push_back({sequence});
    history.records.back().bytes += ReadBytea(PQgetvalue(parts.get(), row, 1));
  }
  return history;
}

// The previous owner may lock the row again between the two steps, so they are repeated.
std::vector<Postgres::Result> Database::Claim(int64_t epoch, uint64_t known) {
  const std::vector<std::optional<std::string>> who{key_, std::to_string(epoch), std::string(kFormat)};
  const std::vector<Postgres::Statement> claim{
      {kBegin},
      {"SET LOCAL lock_timeout = '500ms'"},
      {kClaim, {who[0], who[1], who[2], owner_}},
      {"SELECT format, owner, sequence FROM millrace_progress WHERE key = $1", {key_}},
      {"SELECT sequence, bytes FROM millrace_commits WHERE key = $1 AND sequence > $2 ORDER BY sequence, part",
       {key_, std::to_string(known)}},
      {"COMMIT"},
  };
  for (const Instant start = Now();;) {
    const Postgres::Result ending = connection_.Try(kEndPreviousOwner, who);
    std::vector<Postgres::Result> results = connection_.TryAll(claim);
    if (!Failed(*results.back())) return results;
    if (SqlState(*results.back()) != "55P03") throw connection_.Failure(*results.back(), "take the flow over");
    connection_.Run("ROLLBACK");
    if (Now() - start < timeout_ && !stop_.requested()) continue;
    throw Error(Fault::kUnavailable,
                fmt::format("another session has kept the flow's progress in {} locked for {}{}", connection_.name(),
                            FormatDuration(Now() - start),
                            Failed(*ending) ? ", and cannot be ended: " + ServerReason(*ending) : ""),
                "end it; nodes that log in as one role can end each other's sessions");
  }
}

void Database::Begin() {
  const std::vector<Postgres::Statement> statements{
      {kBegin},
      {"SET CONSTRAINTS ALL IMMEDIATE"},  // At the commit, nothing could tell which row broke one.
      {"SELECT FROM millrace_progress WHERE key = $1 AND owner = $2 FOR UPDATE", {key_, owner_}},
  };
  if (PQntuples(connection_.RunAll(statements, "begin a transaction").back().get()) == 0) {
    throw Error(Fault::kFenced, fmt::format("another process has taken this flow over in {}", connection_.name()),
                "run it once only, or as a cluster with --state postgresql://...");
  }
}

void Database::Commit(const CommitRecord& record, bool replaces) {
  constexpr size_t kPartSize = 1 << 20;  // A value is limited to 1 GB, and a record is not.
  const std::string sequence = std::to_string(record.sequence);
  std::vector<Postgres::Statement> statements{
      {"UPDATE millrace_progress SET sequence = $2 WHERE key = $1", {key_, sequence}}};
  if (replaces) statements.push_back({"DELETE FROM millrace_commits WHERE key = $1", {key_}});
  for (size_t part = 0; part == 0 || part * kPartSize < record.bytes.size(); ++part) {
    const std::string_view bytes = std::string_view(record.bytes).substr(part * kPartSize, kPartSize);
    statements.push_back({"INSERT INTO millrace_commits (key, sequence, part, bytes) VALUES ($1, $2, $3, $4)",
                          {key_, sequence, std::to_string(part), SpellBytea(bytes)}});
  }
  transaction_.Commit(std::move(statements));
}

void ProbeProgress(Postgres& connection) {
  if (std::string_view(PQgetvalue(connection.Run("SHOW transaction_read_only").get(), 0, 0)) == "on") {
    throw Error(Fault::kUnavailable, fmt::format("{} is read-only", connection.name()), "connect to the primary");
  }
  CheckRights(connection);
}

}  // namespace millrace::pg
