#include "sinks/postgres/loader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "sinks/postgres/writes.h"

namespace millrace::pg {
namespace {

Error NoSuchTable(const Postgres& connection, const LoadOptions& options) {
  return {Fault::kNotFound, fmt::format("there is no table {} in {}", options.table.Sql(), connection.name()),
          options.create ? "let this role create tables in that schema"
                         : "create it, name its schema, or set create: true"};
}

Error LoadFailure(const Postgres& connection, const pg_result& error, const Table& table) {
  Error failure = connection.Failure(error, "load into " + table.name.Sql());
  if (SqlState(error) != "42P10") return failure;
  return {failure.fault(), failure.what(),
          "give the table a primary key or a unique index on exactly the columns of key"};
}

// Chooses how many rows to send next, so that each refused one ends up alone in few tries. Rows that the server has
// taken or refused are never sent again, and the stride follows the distance between refusals, so the work is linear.
class Search {
 public:
  explicit Search(size_t size) : size_(size), stride_(size) {}

  bool done() const { return begin_ == size_; }
  size_t begin() const { return begin_; }

  size_t end() const {
    if (suspects_end_ <= begin_) return std::min(size_, begin_ + stride_);
    const size_t suspects = suspects_end_ - begin_;
    return begin_ + std::max<size_t>(1, last_is_named_ ? suspects - 1 : suspects / 2);
  }

  void Taken() {
    const size_t count = end() - begin_;
    begin_ += count;
    stride_ = 2 * count;
  }

  // The row that the server named, if any, is only a hint: foreign keys and AFTER triggers name none.
  void Failed(std::optional<size_t> row) {
    const size_t count = end() - begin_;
    last_is_named_ = row && *row < count;
    suspects_end_ = begin_ + (last_is_named_ ? *row + 1 : count);
  }

  // The one row that was sent.
  void Refused() {
    stride_ = std::max<size_t>(1, 2 * (begin_ - after_refusal_));
    after_refusal_ = suspects_end_ = ++begin_;
  }

 private:
  size_t size_;
  size_t stride_;
  size_t begin_ = 0;
  size_t after_refusal_ = 0;
  size_t suspects_end_ = 0;  // If it is past `begin_`, a row before it will be refused.
  bool last_is_named_ = false;
};

class Loader final : public Target {
 public:
  Loader(Transaction& transaction, LoadOptions options, const Stop& stop)
      : transaction_(transaction), options_(std::move(options)), stop_(stop) {
    Describe();
    if (table_ && table_->is_unlogged) {
      LogWarning("the table {} is unlogged: a crash of the server empties it, and its rows are not loaded again",
                 table_->name.Sql());
    }
  }

  std::unique_ptr<Encoder> MakeEncoder() override { return MakePacker(); }

  std::vector<Refusal> Load(const std::vector<std::string>& names, const Encoded& records) override {
    std::vector<Refusal> refusals;
    if (!table_ || described_at_ != transaction_.commits()) Describe();
    if (!table_ && !Create(names, records)) {
      for (size_t record = 0; record < records.ends.size(); ++record) {
        refusals.push_back(
            {record, fmt::format("the table {} can be created only from records that have named fields{}",
                                 options_.table.Sql(), options_.key.empty() ? "" : ", its key among them")});
      }
      return refusals;
    }
    Send(std::make_shared<Rows>(table_, options_.ignore_extra_fields, names, records, refusals), refusals);
    std::ranges::sort(refusals, {}, &Refusal::index);
    return refusals;
  }

 private:
  // Done in every transaction, since the table may be altered while the flow runs.
  void Describe() {
    Postgres& connection = transaction_.connection();
    std::optional<Table> table = DescribeTable(connection, options_);
    if (!table && !options_.create) throw NoSuchTable(connection, options_);
    table_ = table ? std::make_shared<Table>(std::move(*table)) : nullptr;
    described_at_ = transaction_.commits();
  }

  // On a connection of its own, so that no other node waits for our commit and no withdrawn file takes the table along.
  bool Create(const std::vector<std::string>& names, const Encoded& records) {
    Postgres connection(options_.connection, stop_);
    if (!CreateTable(connection, options_, names, records)) return false;
    Describe();
    if (!table_) throw NoSuchTable(connection, options_);
    return true;
  }

  void Send(const std::shared_ptr<const Rows>& rows, std::vector<Refusal>& refusals) {
    bool works_without_rows = false;
    for (Search search(rows->size()); !search.done();) {
      const std::optional<Setback> setback = Try(rows, search.begin(), search.end());
      if (!setback) {
        search.Taken();
      } else if (search.end() > search.begin() + 1) {
        search.Failed(setback->row);
      } else {
        if (!std::exchange(works_without_rows, true)) Try(rows, 0, 0);
        const std::string column = setback->column.empty() ? "" : fmt::format("column {}: ", setback->column);
        refusals.push_back({rows->RecordOf(search.begin()), column + ServerReason(*setback->error)});
        search.Refused();
      }
    }
  }

  // Throws unless it works, or a row is at fault. None is if a trigger for the whole statement refuses even no rows.
  std::optional<Setback> Try(const std::shared_ptr<const Rows>& rows, size_t begin, size_t end) {
    std::optional<Setback> setback = transaction_.Try(WriteOf(rows, begin, end), rows->SizeOf(begin, end));
    if (setback && (begin == end || !IsFaultOfValues(*setback->error))) {
      throw LoadFailure(transaction_.connection(), *setback->error, *table_);
    }
    return setback;
  }

  Transaction& transaction_;
  const LoadOptions options_;
  const Stop& stop_;
  std::shared_ptr<const Table> table_;
  uint64_t described_at_ = 0;
};

}  // namespace

std::unique_ptr<Target> MakeLoader(Transaction& transaction, const LoadOptions& options, const Stop& stop) {
  return std::make_unique<Loader>(transaction, options, stop);
}

void ProbeTable(Postgres& connection, const LoadOptions& options) {
  const std::optional<Table> table = DescribeTable(connection, options);
  if (!table) {
    if (options.create && MayCreateIn(connection, options.table.schema)) return;
    throw NoSuchTable(connection, options);
  }
  // Planning a statement checks the rights and the key's index, and fires no trigger.
  std::vector<size_t> columns;
  std::string values;
  for (size_t place = 0; place < table->columns.size(); ++place) {
    if (table->columns[place].is_generated) continue;
    columns.push_back(place);
    values += values.empty() ? "VALUES (DEFAULT" : ", DEFAULT";
  }
  const Postgres::Result plan = connection.Try("EXPLAIN " + InsertStatement(*table, columns, values + ")"));
  if (Failed(*plan)) throw LoadFailure(connection, *plan, *table);
}

}  // namespace millrace::pg
