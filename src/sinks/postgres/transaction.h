#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/postgres.h"

namespace millrace::pg {

// Why a write failed.
struct Setback {
  Postgres::Result error;
  std::optional<size_t> row;  // From 0, if the server seemed to name one.
  std::string column;         // Likewise.
};

// The open transaction, in which a write can fail and leave the others standing.
//
// That takes a savepoint. But a transaction with more than 64 of them slows every reader of the database down, so
// writes share one while none fails, and are kept in memory to be sent again if one does.
class Transaction {
 public:
  // Sends some rows, after the statements in `prelude`, and can do so again.
  using Write = std::function<std::optional<Setback>(Postgres& connection, const std::vector<std::string>& prelude)>;

  // `begin` starts a transaction, or throws.
  Transaction(Postgres& connection, std::function<void()> begin) : connection_(connection), begin_(std::move(begin)) {}

  // For reading, whether or not a transaction is open.
  Postgres& connection();

  uint64_t commits() const { return commits_; }

  // A write that fails by the fault of its values leaves no trace; any other failure ends the transaction. `size` is
  // about the memory that the write holds.
  std::optional<Setback> Try(Write write, size_t size);

  void Mark();
  void RollBackToMark();

  // Runs `last`, and commits.
  void Commit(std::vector<Postgres::Statement> last);

 private:
  void Open();
  void Release();
  void Redo();
  void Forget();
  std::vector<Postgres::Statement> TakePrelude();

  Postgres& connection_;
  std::function<void()> begin_;
  uint64_t commits_ = 0;
  bool is_open_ = false;
  bool has_mark_ = false;
  bool has_savepoint_ = false;        // It is inside the mark.
  std::vector<std::string> prelude_;  // Not sent yet, to save a round trip.

  std::vector<Write> kept_;  // Since the savepoint.
  size_t kept_size_ = 0;
  std::optional<size_t> size_since_setback_;
};

}  // namespace millrace::pg
