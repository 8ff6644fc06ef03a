#include "state/sqlite_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <cerrno>
#include <mutex>

#include "base/checksum.h"
#include "base/error.h"
#include "base/text.h"
#include "state/sqlite.h"
#include "storage/descriptor.h"
#include "storage/local.h"
#include "storage/path.h"

namespace millrace {
namespace {

// Covers the tables and the JSON in them, receipts and reader contexts included.
constexpr int kFormatVersion = 1;

constexpr const char* kSchema = R"(
  CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name BLOB NOT NULL, status BLOB NOT NULL, gone INTEGER NOT NULL,
    to_put_away INTEGER NOT NULL, unsettled INTEGER NOT NULL, detail BLOB NOT NULL, checksum INTEGER NOT NULL);
  CREATE INDEX files_by_name ON files (name, id);
  CREATE INDEX unsettled_files ON files (id) WHERE unsettled;
  CREATE TABLE steps (
    file INTEGER, node BLOB, key BLOB, value BLOB NOT NULL, PRIMARY KEY (file, node, key)) WITHOUT ROWID;
  CREATE TABLE slots (name BLOB PRIMARY KEY, value BLOB NOT NULL, checksum INTEGER NOT NULL);
  CREATE TABLE notices (name BLOB PRIMARY KEY, ignored INTEGER NOT NULL, why BLOB NOT NULL) WITHOUT ROWID;
)";

int64_t Seal(std::string_view json) { return static_cast<int64_t>(Checksum(json)); }

class SqliteStore final : public StateStore {
 public:
  SqliteStore(const std::string& path, bool read_only, Descriptor lock)
      : path_(path), lock_(std::move(lock)), database_(path, read_only) {}

  // False if the database is empty.
  bool CheckVersion() {
    Database::Query query = database_.Prepare("PRAGMA user_version");
    query.Step();
    if (query.Integer(0) > kFormatVersion) {
      throw Error(Fault::kCorrupt,
                  fmt::format("the state in {} has format version {}, and this release knows only up to {}", path_,
                              query.Integer(0), kFormatVersion),
                  "run the release that wrote it, or a later one");
    }
    return query.Integer(0) != 0;
  }

  void OpenForWriting() {
    const bool exists = CheckVersion();
    database_.Execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
    // A killed run may have left its last commit readable but not durable, and we are about to act on it.
    if (exists) return database_.Execute("PRAGMA wal_checkpoint(FULL)");
    database_.Execute(fmt::format("BEGIN; {} PRAGMA user_version = {}", kSchema, kFormatVersion).c_str());
    PutSlot("token", RandomToken());
    database_.Execute("COMMIT");
  }

  void Apply(const Commit& commit) override {
    const std::lock_guard lock(mutex_);
    try {
      database_.Execute("BEGIN IMMEDIATE");
      if (commit.notices) PutNotices(*commit.notices);
      for (const StepChange& change : commit.steps) PutStep(change);
      for (const LedgerEntry& file : commit.files) PutFile(file);
      for (const auto& [name, value] : commit.slots) PutSlot(name, value);
      for (const int64_t id : commit.forgotten) database_.Prepare("DELETE FROM files WHERE id = ?").Bind(id).Step();
      database_.Execute("COMMIT");
    } catch (...) {
      database_.RollBack();
      throw;
    }
  }

  std::string Token() override { return Slot("token").text(); }

  Value Slot(const std::string& name) override {
    const std::lock_guard lock(mutex_);
    Database::Query query = database_.Prepare("SELECT value, checksum FROM slots WHERE name = ?");
    return query.Bind(name).Step() ? Value::Parse(Verified(query, 0)) : Value();
  }

  int64_t LastFileId() override {
    const std::lock_guard lock(mutex_);
    Database::Query query = database_.Prepare("SELECT seq FROM sqlite_sequence WHERE name = 'files'");
    return query.Step() ? query.Integer(0) : 0;
  }

  std::vector<LedgerEntry> Unsettled() override {
    const std::lock_guard lock(mutex_);
    std::vector<LedgerEntry> files;
    Database::Query query = database_.Prepare("SELECT * FROM files WHERE unsettled ORDER BY id");
    while (query.Step()) files.push_back(ReadFile(query));
    return files;
  }

  std::optional<LedgerEntry> Latest(const std::string& name, int64_t before_id) override {
    const std::lock_guard lock(mutex_);
    Database::Query query = database_.Prepare("SELECT * FROM files WHERE name = ? AND id < ? ORDER BY id DESC LIMIT 1");
    return query.Bind(name, before_id).Step() ? std::optional(ReadFile(query)) : std::nullopt;
  }

  void ForEachFile(const std::function<void(const LedgerEntry&)>& visit) override {
    const std::lock_guard lock(mutex_);
    Database::Query query = database_.Prepare("SELECT * FROM files ORDER BY id");
    while (query.Step()) visit(ReadFile(query));
  }

  void ForEachStepEntry(const std::string& node, int64_t file,
                        const std::function<void(std::string_view, std::string_view)>& visit) override {
    const std::lock_guard lock(mutex_);
    Database::Query query = database_.Prepare("SELECT key, value FROM steps WHERE file = ? AND node = ? ORDER BY key");
    query.Bind(file, node);
    while (query.Step()) visit(query.Text(0), query.Text(1));
  }

  std::vector<Notice> Notices() override {
    const std::lock_guard lock(mutex_);
    std::vector<Notice> notices;
    Database::Query query = database_.Prepare("SELECT name, ignored, why FROM notices ORDER BY name");
    while (query.Step())
      notices.push_back({std::string(query.Text(0)), query.Integer(1) != 0, std::string(query.Text(2))});
    return notices;
  }

 private:
  // SQLite notices a broken page, but not a changed digit in an offset.
  std::string_view Verified(const Database::Query& row, int column) const {
    if (Seal(row.Text(column)) != row.Integer(column + 1)) {
      throw Error(Fault::kCorrupt, fmt::format("the state in {} is damaged: a checksum does not match", path_),
                  "restore it from a backup; if you delete it, every file still in the source is read again");
    }
    return row.Text(column);
  }

  LedgerEntry ReadFile(const Database::Query& row) const {
    LedgerEntry file{.id = row.Integer(0),
                     .name = std::string(row.Text(1)),
                     .status = StatusNamed(row.Text(2)),
                     .whereabouts = row.Integer(3) != 0 ? Whereabouts::kGone : Whereabouts::kInSource,
                     .to_put_away = row.Integer(4) != 0};
    file.DecodeDetail(Verified(row, 6));
    file.stat.name = NameOf(file.name);
    return file;
  }

  void PutFile(const LedgerEntry& file) {
    const bool running = file.status == FileStatus::kRunning;
    const bool gone = file.whereabouts == Whereabouts::kGone;
    const std::string detail = file.EncodeDetail();
    database_.Prepare("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)")
        .Bind(file.id, file.name, StatusName(file.status), gone, file.to_put_away, running || file.to_put_away, detail,
              Seal(detail))
        .Step();
    if (!running) database_.Prepare("DELETE FROM steps WHERE file = ?").Bind(file.id).Step();
    if (!gone) database_.Prepare("DELETE FROM notices WHERE name = ? AND why = ?").Bind(file.name, kQueued).Step();
  }

  void PutStep(const StepChange& change) {
    if (change.value) {
      database_.Prepare("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?)")
          .Bind(change.file, change.node, change.key, *change.value)
          .Step();
    } else {
      database_.Prepare("DELETE FROM steps WHERE file = ? AND node = ? AND key = ?")
          .Bind(change.file, change.node, change.key)
          .Step();
    }
  }

  void PutSlot(const std::string& name, const Value& value) {
    const std::string json = value.ToJson();
    database_.Prepare("INSERT OR REPLACE INTO slots VALUES (?, ?, ?)").Bind(name, json, Seal(json)).Step();
  }

  void PutNotices(const std::vector<Notice>& notices) {
    database_.Execute("DELETE FROM notices");
    for (const Notice& notice : notices) {
      database_.Prepare("INSERT OR REPLACE INTO notices VALUES (?, ?, ?)")
          .Bind(notice.name, notice.ignored, notice.why)
          .Step();
    }
  }

  std::string path_;
  Descriptor lock_;
  std::mutex mutex_;
  Database database_;
};

// The kernel lets go of it however the process ends, and never while the process is only paused.
Descriptor TakeLock(const std::string& path, const std::string& flow) {
  Descriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock) throw SystemError(errno, "open", path);
  if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) throw SystemError(errno, "lock", path);
  throw Error(Fault::kDenied,
              fmt::format("the flow {} is already running: another process holds the lock {}", flow, path),
              "stop that process first; two different flows need different names");
}

std::unique_ptr<StateStore> OpenForWriting(const std::string& path, Descriptor lock) {
  auto store = std::make_unique<SqliteStore>(path, false, std::move(lock));
  store->OpenForWriting();
  return store;
}

}  // namespace

std::unique_ptr<StateStore> OpenSqliteStore(const std::string& folder, const std::string& flow) {
  MakeLocalStorage()->MakeFolder(folder);
  return OpenForWriting(StatePath(folder, flow, ".db"), TakeLock(StatePath(folder, flow, ".lock"), flow));
}

std::unique_ptr<StateStore> ViewSqliteStore(const std::string& folder, const std::string& flow) {
  const std::string path = StatePath(folder, flow, ".db");
  if (!MakeLocalStorage()->Stat(path)) return nullptr;
  auto store = std::make_unique<SqliteStore>(path, true, Descriptor());
  return store->CheckVersion() ? std::move(store) : nullptr;
}

std::unique_ptr<StateStore> MakeMemoryStore() { return OpenForWriting(":memory:", Descriptor()); }

std::string StatePath(const std::string& folder, const std::string& flow, std::string_view extension) {
  return JoinPath(folder, ReplaceAll(ReplaceAll(flow, "%", "%25"), "/", "%2F").append(extension));
}

}  // namespace millrace
