#include <endian.h>
#include <libpq-fe.h>

#include <utility>
#include <vector>

#include "state/sql.h"

namespace millrace {
namespace {

class PostgresRow final : public Sql::Row {
 public:
  PostgresRow(const PGresult& result, int row) : result_(result), row_(row) {}

  // Any of the integer types, or a boolean. None of ours is negative unless it is a BIGINT.
  int64_t Integer(int column) const override {
    uint64_t value = 0;
    for (const char byte : Bytes(column)) value = value << 8 | static_cast<unsigned char>(byte);
    return static_cast<int64_t>(value);
  }

  std::string_view Bytes(int column) const override {
    return {PQgetvalue(&result_, row_, column), static_cast<size_t>(PQgetlength(&result_, row_, column))};
  }

 private:
  const PGresult& result_;
  int row_;
};

// Always in pipeline mode, so that a commit of many rows takes few round trips.
class PostgresSql final : public Sql {
 public:
  PostgresSql(const Postgres::Options& options, const Stop& stop) : postgres_(options, stop) {
    // Fencing counts on each statement seeing what was committed before it.
    postgres_.Run("SET default_transaction_isolation = 'read committed'");
    postgres_.Sent(PQenterPipelineMode(postgres_.get()));
  }

  void Query(std::string_view statement, Parameters parameters, const std::function<void(const Row&)>& visit) override {
    Send(statement, parameters);
    const Postgres::Result result = Drain();
    for (int row = 0; row < PQntuples(result.get()); ++row) visit(PostgresRow(*result, row));
  }

  void Defer(std::string_view statement, Parameters parameters) override {
    constexpr int kMostUnanswered = 1024;
    Send(statement, parameters);
    if (unanswered_ >= kMostUnanswered) Drain();
  }

  const std::string& name() const override { return postgres_.name(); }

 private:
  void Send(std::string_view statement, Parameters parameters) {
    if (lost_) throw Error(*lost_);
    constexpr Oid kBytea = 17;
    constexpr Oid kBigint = 20;
    constexpr int kBinary = 1;
    std::vector<uint64_t> integers;
    integers.reserve(parameters.size());  // They must not move.
    std::vector<Oid> types;
    std::vector<const char*> values;
    std::vector<int> sizes;
    for (const auto& parameter : parameters) {
      const auto* bytes = std::get_if<std::string_view>(&parameter);
      if (bytes == nullptr) integers.push_back(htobe64(std::get<int64_t>(parameter)));
      types.push_back(bytes != nullptr ? kBytea : kBigint);
      values.push_back(bytes == nullptr ? reinterpret_cast<const char*>(&integers.back())
                       : bytes->empty() ? ""
                                        : bytes->data());
      sizes.push_back(static_cast<int>(bytes != nullptr ? bytes->size() : sizeof(uint64_t)));
    }
    const std::vector<int> formats(values.size(), kBinary);
    const int status =
        PQsendQueryParams(postgres_.get(), std::string(statement).c_str(), static_cast<int>(values.size()),
                          types.data(), values.data(), sizes.data(), formats.data(), kBinary);
    if (status != 1) postgres_.Sent(status);
    ++unanswered_;
  }

  // Returns the last statement's result, or throws the first error.
  Postgres::Result Drain() {
    Postgres::Result kept;
    try {
      postgres_.Sent(PQpipelineSync(postgres_.get()));
      for (int left = std::exchange(unanswered_, 0); left >= 0; --left) {
        Postgres::Result result = postgres_.NextResult();
        if (!result) postgres_.Sent(0);
        if (left == 0) break;    // That was the answer to the sync.
        postgres_.NextResult();  // The null after each statement's result.
        if (!kept || !Failed(*kept)) kept = std::move(result);
      }
    } catch (const Error& error) {
      lost_ = error;  // A late answer must not be taken for that of another statement.
      throw;
    }
    if (Failed(*kept)) throw postgres_.Failure(*kept, "use the state");
    return kept;
  }

  Postgres postgres_;
  int unanswered_ = 0;
  std::optional<Error> lost_;
};

}  // namespace

std::unique_ptr<Sql> ConnectToPostgres(const Postgres::Options& options, const Stop& stop) {
  return std::make_unique<PostgresSql>(options, stop);
}

}  // namespace millrace
