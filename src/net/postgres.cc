#include "net/postgres.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

namespace millrace {
namespace {

// libpq's messages run over several lines.
std::string OneLine(const char* message) {
  return ReplaceAll(ReplaceAll(Trim(message == nullptr ? "" : message), "\n\t", " "), "\n", " ");
}

}  // namespace

bool IsPostgresUrl(std::string_view text) {
  return text.starts_with("postgresql://") || text.starts_with("postgres://");
}

std::string CheckPostgresUrl(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parsed(PQconninfoParse(url.c_str(), nullptr),
                                                                              PQconninfoFree);
  // libpq's own message would quote the password.
  if (!parsed) {
    throw Error(Fault::kUsage, "this is not a PostgreSQL URL",
                "postgresql://user@host:5432/database, with % escapes for any @, / or % in a password");
  }
  std::map<std::string_view, std::string> given;
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val == nullptr) continue;
    given[option->keyword] = option->val;
    if (option->dispchar[0] == '*') RegisterSecret(option->val);
  }
  const auto part = [&](std::string_view before, std::string_view key, std::string_view after) {
    return given.contains(key) ? fmt::format("{}{}{}", before, given[key], after) : "";
  };
  return "postgresql://" + part("", "user", "@") + given["host"] + part(":", "port", "") + part("/", "dbname", "");
}

void Postgres::Free::operator()(pg_conn* connection) const { PQfinish(connection); }
void Postgres::Free::operator()(pg_result* result) const { PQclear(result); }

Postgres::Postgres(const Options& options, const Stop& stop)
    : name_(CheckPostgresUrl(options.url)), timeout_(options.timeout), stop_(stop) {
  // What comes before the URL is a default, and what comes after it overrides it.
  const std::array<const char*, 5> keys{"connect_timeout", "dbname", "application_name", "client_encoding", nullptr};
  const std::array<const char*, 5> values{"10", options.url.c_str(), options.application_name.c_str(), "UTF8", nullptr};
  connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
  if (PQstatus(get()) != CONNECTION_OK) {
    const std::string why = OneLine(PQerrorMessage(get()));
    const bool refused = PQconnectionNeedsPassword(get()) != 0 || why.find("authentication") != std::string::npos;
    throw Error(refused ? Fault::kDenied : Fault::kUnavailable, fmt::format("cannot connect to {}: {}", name_, why),
                refused ? "check the user and the password" : "check the URL, and that the server is running");
  }
  PQsetNoticeProcessor(get(), [](void*, const char* notice) { LogDebug("{}", OneLine(notice)); }, nullptr);
  PQsetnonblocking(get(), 1);
  Run("SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'");
}

Postgres::Result Postgres::Try(const std::string& statement,
                               const std::vector<std::optional<std::string>>& parameters) {
  std::vector<const char*> values;
  values.reserve(parameters.size());
  for (const std::optional<std::string>& parameter : parameters)
    values.push_back(parameter ? parameter->c_str() : nullptr);
  Sent(PQsendQueryParams(get(), statement.c_str(), static_cast<int>(values.size()), nullptr, values.data(), nullptr,
                         nullptr, 0));
  Result result = NextResult();
  while (PQresultStatus(result.get()) != PGRES_COPY_IN && PQresultStatus(result.get()) != PGRES_COPY_OUT &&
         NextResult()) {
  }
  return result;
}

Postgres::Result Postgres::Run(const std::string& statement,
                               const std::vector<std::optional<std::string>>& parameters) {
  Result result = Try(statement, parameters);
  if (Failed(*result)) throw Failure(*result, "run " + Quoted(statement));
  return result;
}

Error Postgres::Failure(const pg_result& result, std::string_view action) const {
  const std::string_view state = SqlState(result);
  const char* primary = PQresultErrorField(&result, PG_DIAG_MESSAGE_PRIMARY);
  const std::string why = OneLine(primary != nullptr ? primary : PQresultErrorMessage(&result));
  if (state.empty() || state.starts_with("08") || state.starts_with("57P")) return Lost(why);
  const bool is_conflict = state.starts_with("40");  // A deadlock, or a failure to serialise.
  return {state == "42501" ? Fault::kDenied
          : is_conflict    ? Fault::kInterrupted
                           : Fault::kUnavailable,
          fmt::format("cannot {} in {}: {}", action, name_, why),
          OneLine(PQresultErrorField(&result, PG_DIAG_MESSAGE_HINT))};
}

void Postgres::Sent(int status) {
  if (status != 1) throw Lost(OneLine(PQerrorMessage(get())));
  for (int pending = PQflush(get()); pending != 0; pending = PQflush(get())) {
    if (pending < 0) throw Lost(OneLine(PQerrorMessage(get())));
    Await(true);
  }
}

Postgres::Result Postgres::NextResult() {
  while (PQisBusy(get()) != 0) Await(false);
  return Result(PQgetResult(get()));
}

void Postgres::Await(bool also_for_room) {
  constexpr Duration kPatienceWhenStopping = std::chrono::seconds(10);
  constexpr int kTickMilliseconds = 200;
  pollfd socket{PQsocket(get()), static_cast<short>(POLLIN | (also_for_room ? POLLOUT : 0)), 0};
  for (const Instant start = Now(); socket.fd >= 0 && poll(&socket, 1, kTickMilliseconds) <= 0;) {
    const Duration limit = stop_.requested() ? std::min(timeout_, kPatienceWhenStopping) : timeout_;
    if (Now() - start > limit) throw Lost("it did not answer for " + FormatDuration(limit));
  }
  if (PQconsumeInput(get()) == 0) throw Lost(OneLine(PQerrorMessage(get())));
}

Error Postgres::Lost(std::string_view why) const {
  return {Fault::kInterrupted, fmt::format("lost the connection to {}: {}", name_, why)};
}

bool Failed(const pg_result& result) { return PQresultStatus(&result) == PGRES_FATAL_ERROR; }

std::string_view SqlState(const pg_result& result) {
  const char* state = PQresultErrorField(&result, PG_DIAG_SQLSTATE);
  return state == nullptr ? "" : state;
}

}  // namespace millrace
