#include "state/sql_store.h"

#include <fmt/core.h>

#include <array>

#include "base/checksum.h"
#include "base/error.h"
#include "storage/path.h"

namespace millrace {
namespace {

constexpr std::array kTables{
    "CREATE TABLE millrace_format (version BIGINT NOT NULL)",
    R"(CREATE TABLE millrace_files (
         id BIGINT, name BYTEA NOT NULL, status BYTEA NOT NULL, gone BIGINT NOT NULL, to_put_away BIGINT NOT NULL,
         detail BYTEA NOT NULL, checksum BIGINT NOT NULL, flow BIGINT, lane BIGINT NOT NULL, unsettled BIGINT NOT NULL,
         PRIMARY KEY (flow, id)))",
    "CREATE INDEX millrace_files_by_name ON millrace_files (flow, name, id)",
    "CREATE INDEX millrace_unsettled_files ON millrace_files (flow, lane, id) WHERE unsettled = 1",
    R"(CREATE TABLE millrace_slots (
         flow BIGINT, lane BIGINT, name BYTEA, value BYTEA NOT NULL, checksum BIGINT NOT NULL,
         PRIMARY KEY (flow, lane, name)))",
    R"(CREATE TABLE millrace_notices (
         flow BIGINT, name BYTEA, ignored BIGINT NOT NULL, why BYTEA NOT NULL, PRIMARY KEY (flow, name)))",
    "CREATE TABLE millrace_counters (flow BIGINT, name BYTEA, value BIGINT NOT NULL, PRIMARY KEY (flow, name))",
};

// A step's keys can be longer than PostgreSQL will index, so there the index holds their hashes.
constexpr const char* kSqliteSteps = R"(CREATE TABLE millrace_steps (
    flow BIGINT, file BIGINT, node BYTEA, key BYTEA, value BYTEA, PRIMARY KEY (flow, file, node, key)) WITHOUT ROWID)";
constexpr const char* kPostgresSteps = R"(CREATE TABLE millrace_steps (
    flow BIGINT, file BIGINT, node BYTEA, key BYTEA, value BYTEA,
    hash BYTEA GENERATED ALWAYS AS (sha256(key)) STORED, PRIMARY KEY (flow, file, node, hash)))";

int64_t Seal(std::string_view bytes) { return static_cast<int64_t>(Checksum(bytes)); }

}  // namespace

bool SqlStore::HasTables(Sql& sql, Dialect dialect) {
  const bool has =
      sql.Run(dialect == Dialect::kSqlite
                  ? "SELECT 1 FROM sqlite_schema WHERE name = 'millrace_format'"
                  : "SELECT 1 FROM pg_class WHERE relname = 'millrace_format' AND pg_table_is_visible(oid)")
          .has_value();
  if (has) RequireKnownFormat(sql.Run("SELECT version FROM millrace_format").value_or(0), "the state in " + sql.name());
  return has;
}

void SqlStore::MakeTables(Sql& sql, Dialect dialect) {
  for (const char* statement : kTables) sql.Defer(statement);
  sql.Defer(dialect == Dialect::kSqlite ? kSqliteSteps : kPostgresSteps);
  sql.Defer("INSERT INTO millrace_format VALUES ($1)", {kStateFormat});
}

int64_t SqlStore::IdOf(const std::string& flow) { return Seal(flow); }

SqlStore::SqlStore(std::unique_ptr<Sql> sql, Dialect dialect, const std::string& flow, int64_t lane)
    : flow_(IdOf(flow)), lane_(lane), dialect_(dialect), sql_(std::move(sql)) {}

void SqlStore::Apply(const Commit& commit) {
  const std::lock_guard lock(mutex_);
  sql_->Transaction([&] {
    if (commit.replaces_all) {
      for (const char* table : {"millrace_files", "millrace_steps", "millrace_slots"}) {
        sql_->Defer(fmt::format("DELETE FROM {} WHERE flow = $1", table), {flow_});
      }
    }
    for (const StepChange& change : commit.steps) PutStep(change);
    for (const LedgerEntry& file : commit.files) PutFile(file);
    for (const auto& [name, value] : commit.slots) PutSlot(name, value);
    for (const int64_t id : commit.forgotten)
      sql_->Defer("DELETE FROM millrace_files WHERE flow = $1 AND id = $2", {flow_, id});
    if (commit.notices) PutNotices(*commit.notices);
    Fence(*sql_);
  });
}

Commit SqlStore::Snapshot() {
  Commit all{.replaces_all = true};
  ForEachFile([&](const LedgerEntry& file) { all.files.push_back(file); });
  Query("SELECT node, file, key, value FROM millrace_steps WHERE flow = $1", {flow_}, [&](const Sql::Row& row) {
    all.steps.push_back(
        {std::string(row.Bytes(0)), row.Integer(1), std::string(row.Bytes(2)), std::string(row.Bytes(3))});
  });
  Query("SELECT name, value, checksum FROM millrace_slots WHERE flow = $1", {flow_},
        [&](const Sql::Row& row) { all.slots.emplace_back(row.Bytes(0), Value::Parse(Verified(row, 1))); });
  return all;
}

std::string SqlStore::Token() {
  const std::string slot = kSharedSlot + std::string("token");
  if (Value token = Slot(slot); !token.is_null()) return token.text();
  const std::string json = Value(RandomToken()).ToJson();
  Run("INSERT INTO millrace_slots VALUES ($1, 0, $2, $3, $4) ON CONFLICT DO NOTHING", {flow_, slot, json, Seal(json)});
  return Slot(slot).text();
}

Value SqlStore::Slot(const std::string& name) {
  Value value;
  Query("SELECT value, checksum FROM millrace_slots WHERE flow = $1 AND lane = $2 AND name = $3",
        {flow_, LaneOfSlot(name), name}, [&](const Sql::Row& row) { value = Value::Parse(Verified(row, 0)); });
  return value;
}

int64_t SqlStore::NewFileId() {
  if (dialect_ == Dialect::kPostgres) return static_cast<int64_t>(Count("files"));
  // We are the only writer, which saves a commit for each file. The highest id is never deleted.
  const int64_t stored = Run("SELECT max(id) FROM millrace_files WHERE flow = $1", {flow_}).value_or(0);
  return last_file_id_ = std::max(last_file_id_, stored) + 1;
}

uint64_t SqlStore::Count(const std::string& counter) {
  return *Run(R"(INSERT INTO millrace_counters VALUES ($1, $2, 1)
                 ON CONFLICT (flow, name) DO UPDATE SET value = millrace_counters.value + 1 RETURNING value)",
              {flow_, counter});
}

std::vector<LedgerEntry> SqlStore::Unsettled() {
  std::vector<LedgerEntry> files;
  Query("SELECT * FROM millrace_files WHERE flow = $1 AND lane = $2 AND unsettled = 1 ORDER BY id", {flow_, lane_},
        [&](const Sql::Row& row) { files.push_back(ReadFile(row)); });
  return files;
}

std::optional<LedgerEntry> SqlStore::Latest(const std::string& name, int64_t before_id) {
  std::optional<LedgerEntry> file;
  Query("SELECT * FROM millrace_files WHERE flow = $1 AND name = $2 AND id < $3 ORDER BY id DESC LIMIT 1",
        {flow_, name, before_id}, [&](const Sql::Row& row) { file = ReadFile(row); });
  return file;
}

std::optional<LedgerEntry> SqlStore::File(int64_t id) {
  std::optional<LedgerEntry> file;
  Query("SELECT * FROM millrace_files WHERE flow = $1 AND id = $2", {flow_, id},
        [&](const Sql::Row& row) { file = ReadFile(row); });
  return file;
}

void SqlStore::ForEachFile(const std::function<void(const LedgerEntry&)>& visit) {
  Query("SELECT * FROM millrace_files WHERE flow = $1 ORDER BY id", {flow_},
        [&](const Sql::Row& row) { visit(ReadFile(row)); });
}

void SqlStore::Search(const FileFilter& filter, int64_t before_id,
                      const std::function<bool(const LedgerEntry&)>& visit) {
  for (int64_t last = 0; last != before_id;) {
    last = before_id;
    std::vector<int64_t> found;
    Query("SELECT id, name, status FROM millrace_files WHERE flow = $1 AND id < $2 ORDER BY id DESC LIMIT 5000",
          {flow_, last}, [&](const Sql::Row& row) {
            before_id = row.Integer(0);
            if (filter(row.Bytes(1), StatusNamed(row.Bytes(2)))) found.push_back(before_id);
          });
    for (const int64_t id : found) {
      if (const std::optional<LedgerEntry> file = File(id); file && !visit(*file)) return;
    }
  }
}

void SqlStore::ForEachStepEntry(const std::string& node, int64_t file,
                                const std::function<void(std::string_view, std::string_view)>& visit) {
  Query("SELECT key, value FROM millrace_steps WHERE flow = $1 AND file = $2 AND node = $3 ORDER BY key",
        {flow_, file, node}, [&](const Sql::Row& row) { visit(row.Bytes(0), row.Bytes(1)); });
}

std::vector<Notice> SqlStore::Notices() {
  std::vector<Notice> notices;
  Query("SELECT name, ignored, why FROM millrace_notices WHERE flow = $1 ORDER BY name", {flow_},
        [&](const Sql::Row& row) {
          notices.push_back({std::string(row.Bytes(0)), row.Integer(1) != 0, std::string(row.Bytes(2))});
        });
  return notices;
}

std::optional<int64_t> SqlStore::Run(std::string_view statement, Sql::Parameters parameters) {
  const std::lock_guard lock(mutex_);
  return sql_->Run(statement, parameters);
}

void SqlStore::Query(std::string_view statement, Sql::Parameters parameters,
                     const std::function<void(const Sql::Row&)>& visit) {
  const std::lock_guard lock(mutex_);
  sql_->Query(statement, parameters, visit);
}

// A database notices a broken page, but not a changed digit in an offset.
std::string_view SqlStore::Verified(const Sql::Row& row, int column) const {
  if (Seal(row.Bytes(column)) == row.Integer(column + 1)) return row.Bytes(column);
  throw Error(Fault::kCorrupt, fmt::format("the state in {} is damaged: a checksum does not match", sql_->name()),
              kDamagedStateHint);
}

LedgerEntry SqlStore::ReadFile(const Sql::Row& row) const {
  LedgerEntry file{.id = row.Integer(0),
                   .name = std::string(row.Bytes(1)),
                   .status = StatusNamed(row.Bytes(2)),
                   .whereabouts = row.Integer(3) != 0 ? Whereabouts::kGone : Whereabouts::kInSource,
                   .to_put_away = row.Integer(4) != 0,
                   .lane = row.Integer(8)};
  file.DecodeDetail(Verified(row, 5));
  file.stat.name = NameOf(file.name);
  return file;
}

int64_t SqlStore::LaneOfSlot(const std::string& name) const { return name.starts_with(kSharedSlot) ? 0 : lane_; }

void SqlStore::PutFile(const LedgerEntry& file) {
  const bool running = file.status == FileStatus::kRunning;
  const bool gone = file.whereabouts == Whereabouts::kGone;
  const std::string detail = file.EncodeDetail();
  sql_->Defer(R"(INSERT INTO millrace_files VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
                 ON CONFLICT (flow, id) DO UPDATE SET
                   (name, status, gone, to_put_away, detail, checksum, lane, unsettled) = ($2, $3, $4, $5, $6, $7, $9, $10))",
              {file.id, file.name, StatusName(file.status), int64_t{gone}, int64_t{file.to_put_away}, detail,
               Seal(detail), flow_, lane_ != 0 ? lane_ : file.lane, int64_t{running || file.to_put_away}});
  if (!running) sql_->Defer("DELETE FROM millrace_steps WHERE flow = $1 AND file = $2", {flow_, file.id});
  if (!gone)
    sql_->Defer("DELETE FROM millrace_notices WHERE flow = $1 AND name = $2 AND why = $3", {flow_, file.name, kQueued});
}

void SqlStore::PutStep(const StepChange& change) {
  const bool hashed = dialect_ == Dialect::kPostgres;
  if (change.value) {
    sql_->Defer(hashed ? R"(INSERT INTO millrace_steps VALUES ($1, $2, $3, $4, $5)
                            ON CONFLICT (flow, file, node, hash) DO UPDATE SET value = $5)"
                       : "INSERT OR REPLACE INTO millrace_steps VALUES ($1, $2, $3, $4, $5)",
                {flow_, change.file, change.node, change.key, *change.value});
  } else {
    sql_->Defer(hashed ? "DELETE FROM millrace_steps WHERE flow = $1 AND file = $2 AND node = $3 AND hash = sha256($4)"
                       : "DELETE FROM millrace_steps WHERE flow = $1 AND file = $2 AND node = $3 AND key = $4",
                {flow_, change.file, change.node, change.key});
  }
}

void SqlStore::PutSlot(const std::string& name, const Value& value) {
  const std::string json = value.ToJson();
  sql_->Defer(R"(INSERT INTO millrace_slots VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (flow, lane, name) DO UPDATE SET value = $4, checksum = $5)",
              {flow_, LaneOfSlot(name), name, json, Seal(json)});
}

void SqlStore::PutNotices(const std::vector<Notice>& notices) {
  // Two nodes at once could deadlock.
  if (dialect_ == Dialect::kPostgres) sql_->Defer("SELECT 1 FROM pg_advisory_xact_lock($1)", {flow_});
  sql_->Defer("DELETE FROM millrace_notices WHERE flow = $1", {flow_});
  for (const Notice& notice : notices) {
    sql_->Defer("INSERT INTO millrace_notices VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                {flow_, notice.name, int64_t{notice.ignored}, notice.why});
  }
}

}  // namespace millrace
