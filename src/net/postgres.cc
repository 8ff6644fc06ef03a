#include "net/postgres.h"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/bytes.h"
#include "base/log.h"
#include "base/owned.h"
#include "base/text.h"
#include "base/units.h"

namespace millrace {
namespace {

// libpq's messages run over several lines.
std::string OneLine(const char* message) {
  return ReplaceAll(ReplaceAll(Trim(message == nullptr ? "" : message), "\n\t", " "), "\n", " ");
}

std::string_view ErrorField(const pg_result& result, int field) {
  const char* text = PQresultErrorField(&result, field);
  return text == nullptr ? "" : text;
}

bool IsCopying(const Postgres::Result& result) {
  return PQresultStatus(result.get()) == PGRES_COPY_IN || PQresultStatus(result.get()) == PGRES_COPY_OUT;
}

// An error with no SQLSTATE is libpq's own.
bool EndsConnection(const pg_result& result) {
  return SqlState(result).empty() || ErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED) != "ERROR";
}

}  // namespace

bool IsPostgresUrl(std::string_view text) {
  return text.starts_with("postgresql://") || text.starts_with("postgres://");
}

std::string CheckPostgresUrl(const std::string& url) {
  const auto parsed = Own(PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  // libpq's own message would quote the password.
  const auto malformed = [] {
    return Error(Fault::kUsage, "this is not a PostgreSQL URL",
                 "postgresql://user@host:5432/database, with % escapes for any @, / or % in a password");
  };
  if (!parsed) throw malformed();
  std::map<std::string_view, std::string> given;
  for (const PQconninfoOption* option = parsed.get(); option->keyword != nullptr; ++option) {
    if (option->val == nullptr) continue;
    given[option->keyword] = option->val;
    if (option->dispchar[0] == '*') RegisterSecret(option->val);
  }
  // Where a password ends up if it is not escaped.
  const auto has = [&](std::string_view key, auto is_wrong) {
    return given.contains(key) && std::ranges::any_of(given[key], is_wrong);
  };
  const auto is_stray = [](char letter) { return letter == '@' || letter == '='; };
  if (has("host", is_stray) || has("dbname", is_stray) ||
      has("port", [](char c) { return c != ',' && (c < '0' || c > '9'); }))
    throw malformed();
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
  Start({statement, parameters});
  return LastResult();
}

void Postgres::Start(const Statement& statement) {
  Queue(statement);
  Sent(1);
}

Postgres::Result Postgres::Run(const std::string& statement,
                               const std::vector<std::optional<std::string>>& parameters) {
  Result result = Try(statement, parameters);
  if (Failed(*result)) throw Failure(*result, "run " + Quoted(statement));
  return result;
}

std::vector<Postgres::Result> Postgres::TryAll(std::span<const Statement> statements) {
  Sent(PQenterPipelineMode(get()));
  for (const Statement& statement : statements) Queue(statement);
  Sent(PQpipelineSync(get()));
  std::vector<Result> results;
  for (Result result; PQresultStatus((result = UnlessLost(NextResult())).get()) != PGRES_PIPELINE_SYNC;) {
    if (IsCopying(result)) throw Error(Fault::kUsage, "a COPY to or from the client cannot run here");
    if (results.empty() || !Failed(*results.back())) results.push_back(std::move(result));
    NextResult();  // The null that follows each.
  }
  Sent(PQexitPipelineMode(get()));
  return results;
}

std::vector<Postgres::Result> Postgres::RunAll(std::span<const Statement> statements, std::string_view action) {
  std::vector<Result> results = TryAll(statements);
  if (Failed(*results.back())) throw Failure(*results.back(), action);
  return results;
}

Postgres::Result Postgres::Copy(const std::string& statements, const std::function<void()>& produce) {
  Sent(PQsendQuery(get(), statements.c_str()));
  Result result = LastResult();
  if (PQresultStatus(result.get()) != PGRES_COPY_IN) return result;
  produce();
  Sent(PQputCopyEnd(get(), nullptr));
  return LastResult();
}

void Postgres::Put(std::string_view data) { Sent(PQputCopyData(get(), data.data(), static_cast<int>(data.size()))); }

Error Postgres::Failure(const pg_result& result, std::string_view action) const {
  if (EndsConnection(result)) return Lost(ServerReason(result));
  const std::string_view state = SqlState(result);
  Fault fault = Fault::kUnavailable;
  if (state == "42501") fault = Fault::kDenied;              // A lack of rights.
  if (state.starts_with("40")) fault = Fault::kInterrupted;  // A deadlock, or a failure to serialise.
  return {fault, fmt::format("cannot {} in {}: {}", action, name_, ServerReason(result)),
          OneLine(PQresultErrorField(&result, PG_DIAG_MESSAGE_HINT))};
}

void Postgres::Queue(const Statement& statement) {
  std::vector<const char*> values;
  values.reserve(statement.parameters.size());
  for (const std::optional<std::string>& value : statement.parameters)
    values.push_back(value ? value->c_str() : nullptr);
  const int status = PQsendQueryParams(get(), statement.text.c_str(), static_cast<int>(values.size()), nullptr,
                                       values.data(), nullptr, nullptr, 0);
  if (status != 1) Sent(status);
}

// The server runs nothing after an error, and waits for the client once a COPY has begun.
Postgres::Result Postgres::LastResult() {
  Result last = UnlessLost(NextResult());
  while (!IsCopying(last)) {
    Result next = NextResult();
    if (!next) break;
    last = UnlessLost(std::move(next));
  }
  return last;
}

Postgres::Result Postgres::UnlessLost(Result result) const {
  if (!result) throw Lost(OneLine(PQerrorMessage(get())));
  if (Failed(*result) && EndsConnection(*result)) throw Lost(ServerReason(*result));
  return result;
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
    if (Now() - start <= limit) continue;
    throw Lost("it did not answer for " + FormatDuration(limit),
               "look in pg_stat_activity for a lock or a slow statement");
  }
  if (PQconsumeInput(get()) == 0) throw Lost(OneLine(PQerrorMessage(get())));
}

Error Postgres::Lost(std::string_view why, std::string hint) const {
  return {Fault::kInterrupted, fmt::format("lost the connection to {}: {}", name_, why), std::move(hint)};
}

bool Failed(const pg_result& result) { return PQresultStatus(&result) == PGRES_FATAL_ERROR; }

std::string_view SqlState(const pg_result& result) { return ErrorField(result, PG_DIAG_SQLSTATE); }

std::string_view ErrorContext(const pg_result& result) { return ErrorField(result, PG_DIAG_CONTEXT); }

bool IsFaultOfValues(const pg_result& result) {
  const std::string_view state = SqlState(result);
  const auto is_in = [&](std::initializer_list<std::string_view> classes) {
    return std::ranges::find(classes, state.substr(0, 2)) != classes.end();
  };
  // Cardinality, data, integrity, triggered change, a view's check, a limit of size, and PL/pgSQL.
  if (is_in({"21", "22", "23", "27", "44", "54", "P0"})) return true;
  // A function may raise any code. The classes here are those that speak of the server, the session or the schema.
  if (ErrorField(result, PG_DIAG_SOURCE_FUNCTION) == "exec_stmt_raise") {
    return !is_in({"08", "0A", "25", "28", "3D", "3F", "40", "42", "53", "55", "57", "58", "XX"});
  }
  // Some types, such as tsvector and those of extensions, call bad input a syntax error or an internal one.
  const std::string_view context = ErrorContext(result);
  const bool in_input = context.starts_with("unnamed portal parameter") ||
                        (context.starts_with("COPY ") && context.find(", column ") != std::string_view::npos);
  return in_input && (state == "42601" || state == "XX000");
}

std::string ServerReason(const pg_result& result) {
  const char* primary = PQresultErrorField(&result, PG_DIAG_MESSAGE_PRIMARY);
  const std::string reason = OneLine(primary != nullptr ? primary : PQresultErrorMessage(&result));
  const std::string detail = OneLine(PQresultErrorField(&result, PG_DIAG_MESSAGE_DETAIL));
  return detail.empty() ? reason : fmt::format("{} ({})", reason, detail);
}

std::string QuoteIdentifier(std::string_view name) { return fmt::format("\"{}\"", ReplaceAll(name, "\"", "\"\"")); }

std::string SpellBytea(std::string_view bytes) { return "\\x" + HexDigits(bytes); }

std::string ReadBytea(const char* text) {
  size_t size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> bytes(
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(text), &size), PQfreemem);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), bytes.get() + size};
}

}  // namespace millrace
