#pragma once

#include <string>

#include "engine/destination.h"
#include "net/postgres.h"
#include "sinks/postgres/transaction.h"

namespace millrace::pg {

// Keeps a flow's progress in the database that takes its rows.
//
// Each key has a row that names its owner. A transaction starts by locking that row, if it still names us. So a new
// owner, to change it, must wait for the end of any transaction that could yet commit, and can see whose that is.
class Database final : public Destination {
 public:
  Database(const Postgres::Options& options, const Stop& stop);

  History TakeOver(const std::string& key, int64_t epoch, uint64_t known) override;
  void Mark() override { transaction_.Mark(); }
  void RollBackToMark() override { transaction_.RollBackToMark(); }
  void Commit(const CommitRecord& record, bool replaces) override;

  Transaction& transaction() { return transaction_; }

 private:
  void Begin();
  std::vector<Postgres::Result> Claim(int64_t epoch, uint64_t known);

  Postgres connection_;
  Transaction transaction_;
  Duration timeout_;
  const Stop& stop_;
  std::string key_;
  std::string owner_;
};

// Throws if this role could not keep progress there.
void ProbeProgress(Postgres& connection);

}  // namespace millrace::pg
