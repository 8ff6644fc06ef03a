#include "sinks/postgres/transaction.h"

#include <fmt/core.h>
#include <libpq-fe.h>

#include <algorithm>
#include <utility>

namespace millrace::pg {

Postgres& Transaction::connection() {
  if (!prelude_.empty()) connection_.RunAll(TakePrelude(), "go on with the transaction");
  return connection_;
}

std::optional<Setback> Transaction::Try(Write write, size_t size) {
  Open();
  // After a setback the limit grows from nothing, so that rows sent again stay a fraction of those sent once.
  constexpr size_t kMostKept = 8 << 20;
  if (kept_size_ > std::min(kMostKept, size_since_setback_.value_or(SIZE_MAX) / 4)) Release();
  if (!std::exchange(has_savepoint_, true)) prelude_.emplace_back("SAVEPOINT writes");

  std::optional<Setback> setback = write(connection_, std::exchange(prelude_, {}));
  if (!setback) {
    kept_.push_back(std::move(write));
    kept_size_ += size;
    if (size_since_setback_) *size_since_setback_ += size;
  } else if (IsFaultOfValues(*setback->error)) {
    prelude_.emplace_back("ROLLBACK TO writes");
    size_since_setback_ = 0;
    Redo();
  }
  return setback;
}

void Transaction::Mark() {
  Open();
  Release();
  if (std::exchange(has_mark_, true)) prelude_.emplace_back("RELEASE mark");
  prelude_.emplace_back("SAVEPOINT mark");
}

void Transaction::RollBackToMark() {
  prelude_.emplace_back("ROLLBACK TO mark");
  Forget();
}

void Transaction::Commit(std::vector<Postgres::Statement> last) {
  Open();
  Release();
  if (std::exchange(has_mark_, false)) prelude_.emplace_back("RELEASE mark");
  std::vector<Postgres::Statement> statements = TakePrelude();
  std::ranges::move(last, std::back_inserter(statements));
  statements.push_back({"COMMIT"});
  const std::vector<Postgres::Result> results = connection_.RunAll(statements, "commit");
  // The COMMIT of a transaction that has failed is no error.
  if (std::string_view(PQcmdStatus(results.back().get())) != "COMMIT") {
    throw Error(Fault::kInterrupted, fmt::format("{} rolled the transaction back", connection_.name()));
  }
  is_open_ = false;
  ++commits_;
}

void Transaction::Open() {
  if (!std::exchange(is_open_, true)) begin_();
}

void Transaction::Release() {
  if (has_savepoint_) prelude_.emplace_back("RELEASE writes");
  Forget();
}

void Transaction::Redo() {
  for (const Write& write : kept_) {
    if (const std::optional<Setback> setback = write(connection_, std::exchange(prelude_, {}))) {
      if (!IsFaultOfValues(*setback->error)) throw connection_.Failure(*setback->error, "load rows");
      throw Error(Fault::kInterrupted, fmt::format("{} now refuses a row that it had taken: {}", connection_.name(),
                                                   ServerReason(*setback->error)));
    }
  }
  if (!kept_.empty()) Release();
}

void Transaction::Forget() {
  has_savepoint_ = false;
  kept_.clear();
  kept_size_ = 0;
}

std::vector<Postgres::Statement> Transaction::TakePrelude() {
  std::vector<Postgres::Statement> statements;
  for (std::string& text : std::exchange(prelude_, {})) statements.push_back({std::move(text)});
  return statements;
}

}  // namespace millrace::pg
