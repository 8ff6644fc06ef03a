#include "state/sqlite_store.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "state/lock_file.h"
#include "state/sql_store.h"
#include "storage/local.h"
#include "storage/path.h"

namespace millrace {
namespace {

constexpr SqlStore::Dialect kDialect = SqlStore::Dialect::kSqlite;
constexpr const char* kOnlyFlow = "";  // Each has a file of its own, which is renamed with it.

struct Lock {
  Descriptor file;
};

// The lock is the first base, so that it is let go of only after the database is closed.
class LockedStore final : Lock, public SqlStore {
 public:
  LockedStore(Descriptor lock, std::unique_ptr<Sql> sql)
      : Lock{std::move(lock)}, SqlStore(std::move(sql), kDialect, kOnlyFlow) {}
};

Descriptor TakeLock(const std::string& path, const std::string& flow) {
  if (Descriptor lock = TryLock(path)) return lock;
  throw Error(Fault::kExists,
              fmt::format("the flow {} is already running: another process holds the lock {}", flow, path),
              "stop that process first; two different flows need different names");
}

std::unique_ptr<Sql> OpenForWriting(const std::string& path) {
  std::unique_ptr<Sql> sql = ConnectToSqlite(path, SqliteAccess::kWrite);
  const bool exists = SqlStore::HasTables(*sql, kDialect);
  sql->Run("PRAGMA journal_mode = WAL");
  sql->Run("PRAGMA synchronous = FULL");
  if (exists) {
    // A killed run may have left its last commit readable but not durable, and we are about to act on it.
    sql->Run("PRAGMA wal_checkpoint(FULL)");
  } else {
    sql->Transaction([&] { SqlStore::MakeTables(*sql, kDialect); });
  }
  return sql;
}

}  // namespace

std::unique_ptr<StateStore> OpenSqliteStore(const std::string& folder, const std::string& flow) {
  MakeLocalStorage()->MakeFolder(folder);
  Descriptor lock = TakeLock(StatePath(folder, flow, ".lock"), flow);
  return std::make_unique<LockedStore>(std::move(lock), OpenForWriting(StatePath(folder, flow, ".db")));
}

std::unique_ptr<StateStore> ViewSqliteStore(const std::string& folder, const std::string& flow) {
  const std::string path = StatePath(folder, flow, ".db");
  if (!MakeLocalStorage()->Stat(path)) return nullptr;
  std::unique_ptr<Sql> sql = ConnectToSqlite(path, SqliteAccess::kRead);
  return SqlStore::HasTables(*sql, kDialect) ? std::make_unique<SqlStore>(std::move(sql), kDialect, kOnlyFlow)
                                             : nullptr;
}

std::unique_ptr<StateStore> MakeMemoryStore() {
  return std::make_unique<SqlStore>(OpenForWriting(":memory:"), kDialect, kOnlyFlow);
}

std::string StatePath(const std::string& folder, const std::string& flow, std::string_view extension) {
  return JoinPath(folder, ReplaceAll(ReplaceAll(flow, "%", "%25"), "/", "%2F").append(extension));
}

}  // namespace millrace
