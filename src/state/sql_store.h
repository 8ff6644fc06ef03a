#pragma once

#include <memory>
#include <mutex>

#include "state/sql.h"
#include "state/store.h"

namespace millrace {

// The state of one flow, in tables that are the same in SQLite and in PostgreSQL. Many flows can share them.
class SqlStore : public StateStore {
 public:
  enum class Dialect { kSqlite, kPostgres };

  // Whether the tables are there. Throws if a later release made them.
  static bool HasTables(Sql& sql, Dialect dialect);
  static void MakeTables(Sql& sql, Dialect dialect);  // Inside a transaction.

  // What the tables know a flow by.
  static int64_t IdOf(const std::string& flow);

  // `lane` is 0 outside a cluster, and to look at a whole one.
  SqlStore(std::unique_ptr<Sql> sql, Dialect dialect, const std::string& flow, int64_t lane = 0);

  void Apply(const Commit& commit) override;
  Commit Snapshot() override;
  std::string Token() override;
  Value Slot(const std::string& name) override;
  int64_t NewFileId() override;
  void ReuseFileIds() override { last_file_id_ = 0; }
  std::vector<LedgerEntry> Unsettled() override;
  std::optional<LedgerEntry> Latest(const std::string& name, int64_t before_id) override;
  std::optional<LedgerEntry> File(int64_t id) override;
  void ForEachFile(const std::function<void(const LedgerEntry&)>& visit) override;
  void Search(const FileFilter& filter, int64_t before_id,
              const std::function<bool(const LedgerEntry&)>& visit) override;
  void ForEachStepEntry(const std::string& node, int64_t file,
                        const std::function<void(std::string_view, std::string_view)>& visit) override;
  std::vector<Notice> Notices() override;

 protected:
  // The last statement of every transaction. Throws to keep it from being committed.
  virtual void Fence(Sql& /*sql*/) {}

  std::optional<int64_t> Run(std::string_view statement, Sql::Parameters parameters);
  uint64_t Count(const std::string& counter);  // Gives each caller a higher number.

  const int64_t flow_;
  const int64_t lane_;

 private:
  void Query(std::string_view statement, Sql::Parameters parameters, const std::function<void(const Sql::Row&)>& visit);
  std::string_view Verified(const Sql::Row& row, int column) const;
  LedgerEntry ReadFile(const Sql::Row& row) const;
  int64_t LaneOfSlot(const std::string& name) const;

  void PutFile(const LedgerEntry& file);
  void PutStep(const StepChange& change);
  void PutSlot(const std::string& name, const Value& value);
  void PutNotices(const std::vector<Notice>& notices);

  const Dialect dialect_;
  std::mutex mutex_;
  std::unique_ptr<Sql> sql_;
  int64_t last_file_id_ = 0;
};

}  // namespace millrace
