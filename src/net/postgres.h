#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/stop.h"

struct pg_conn;
struct pg_result;

namespace millrace {

bool IsPostgresUrl(std::string_view text);

// Throws Fault::kUsage if libpq cannot parse it. Registers its password as a secret, and returns it without.
std::string CheckPostgresUrl(const std::string& url);

// A connection through libpq, on which every wait has a time limit. One thread at a time.
//
// Failing to connect is Fault::kUnavailable, or kDenied for a refused login. Losing the connection later is
// kInterrupted, after which it is of no more use.
class Postgres {
 public:
  struct Options {
    std::string url;
    std::string application_name = "millrace";
    Duration timeout = std::chrono::seconds(60);  // The longest silence. A stop request shortens it.
  };

  struct Free {
    void operator()(pg_conn* connection) const;
    void operator()(pg_result* result) const;
  };

  using Result = std::unique_ptr<pg_result, Free>;

  struct Statement {
    std::string text;
    std::vector<std::optional<std::string>> parameters;  // As text, in which there must be no NUL.
  };

  // `stop` must outlive it. Commits on it are durable, whatever the server's default.
  Postgres(const Options& options, const Stop& stop);

  // Sends one statement with text parameters, and returns its result, which may be an error.
  Result Try(const std::string& statement, const std::vector<std::optional<std::string>>& parameters = {});

  // The same, but throws the Failure of a statement that failed.
  Result Run(const std::string& statement, const std::vector<std::optional<std::string>>& parameters = {});

  // Sends them all in one round trip, and returns their results up to and with the first error. Outside a transaction
  // they make up one of their own; if its commit fails, that error is the last result.
  std::vector<Result> TryAll(std::span<const Statement> statements);

  // The same, but throws the Failure of `action`.
  std::vector<Result> RunAll(std::span<const Statement> statements, std::string_view action);

  // Runs statements of which the last is a COPY FROM STDIN, whose data `produce` passes to Put. Returns the first
  // error, or else the last result.
  Result Copy(const std::string& statements, const std::function<void()>& produce);
  void Put(std::string_view data);

  // "cannot ACTION in the database: the server's reason", with the fault that fits its SQLSTATE.
  Error Failure(const pg_result& result, std::string_view action) const;

  // Try in two halves, for a caller that takes the results one at a time.
  void Start(const Statement& statement);
  Result NextResult();  // As PQgetResult.

  // For the rest of libpq. The connection is non-blocking: give what a PQsend or PQput function returned to Sent.
  pg_conn* get() const { return connection_.get(); }
  void Sent(int status);

  const std::string& name() const { return name_; }  // The URL without secrets.

 private:
  void Queue(const Statement& statement);
  Result LastResult();
  Result UnlessLost(Result result) const;
  void Await(bool also_for_room);
  Error Lost(std::string_view why, std::string hint = {}) const;

  std::string name_;
  Duration timeout_;
  const Stop& stop_;
  std::unique_ptr<pg_conn, Free> connection_;
};

bool Failed(const pg_result& result);
std::string_view SqlState(const pg_result& result);  // Empty if the server sent none.

// Where the server was when it failed, innermost first, a line each, in the server's language.
std::string_view ErrorContext(const pg_result& result);

// Whether the values caused the error, so that the same statement could work with others.
bool IsFaultOfValues(const pg_result& result);

// The server's message with its detail, on one line.
std::string ServerReason(const pg_result& result);

std::string QuoteIdentifier(std::string_view name);

// To and from the text form of a bytea.
std::string SpellBytea(std::string_view bytes);
std::string ReadBytea(const char* text);

}  // namespace millrace
