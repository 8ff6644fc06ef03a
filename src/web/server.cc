#include "web/server.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "engine/upkeep.h"
#include "storage/transfer.h"
#include "web/metrics.h"
#include "web/rejects.h"
#include "web/reports.h"

namespace millrace::web {
namespace {

using Phase = Monitor::Phase;

struct Asset {
  std::string_view name;
  std::string_view text;
};

constexpr std::array kAssets{
#include "assets.inc"
};

HttpResponse Typed(int status, const char* type, std::string body) {
  return {status, {{"Content-Type", type}}, std::move(body)};
}

HttpResponse Json(const Value& value, int status = 200) { return Typed(status, "application/json", value.ToJson()); }

HttpResponse Failure(int status, std::string_view message) {
  return Json(Value::Object({{"error", AsUtf8(MaskSecrets(message))}}), status);
}

HttpResponse Accepted() { return Json(Value::Object(), 202); }

std::string Parameter(const IncomingRequest& request, std::string_view name) {
  const auto found =
      std::ranges::find(request.query, name, [](const auto& pair) -> std::string_view { return pair.first; });
  return found == request.query.end() ? "" : found->second;
}

int64_t Number(const IncomingRequest& request, std::string_view name, int64_t fallback) {
  const std::string text = Parameter(request, name);
  const int64_t number = text.empty() ? fallback : ParseInteger(text).value_or(-1);
  if (number < 0) throw Error(Fault::kUsage, fmt::format("{} must be a whole number", name));
  return number;
}

HttpResponse Files(ServedFlow& served, const IncomingRequest& request) {
  constexpr int64_t kMost = 1000;
  return Json(SearchFiles(
      served, {Parameter(request, "search"), Parameter(request, "status"), Number(request, "before", INT64_MAX),
               static_cast<size_t>(std::min(Number(request, "limit", 100), kMost))}));
}

HttpResponse Rejects(ServedFlow& served, const IncomingRequest& request) {
  const std::string name = Parameter(request, "file");
  return Json(name.empty() ? ListRejectFiles(served.flow()) : GroupRejects(LocateRejectFile(served.flow(), name)));
}

HttpResponse Download(ServedFlow& served, const IncomingRequest& request) {
  constexpr size_t kPiece = 16 << 20;
  const int64_t offset = Number(request, "offset", 0);
  const Location file = LocateRejectFile(served.flow(), Parameter(request, "file"));
  HttpResponse response = Typed(200, "application/octet-stream", ReadRange(file, offset, kPiece));
  if (response.body.size() == kPiece)
    response.headers.push_back({"Millrace-Next-Offset", std::to_string(offset + kPiece)});
  return response;
}

template <bool kPaused>
HttpResponse SetPaused(ServedFlow& served, const IncomingRequest& request) {
  LogInfo("{} is {}, at the request of {}", served.flow().name, kPaused ? "paused" : "resumed", request.peer);
  served.monitor().Pause(kPaused);
  return Accepted();
}

HttpResponse Retry(ServedFlow& served, const IncomingRequest& request) {
  const int64_t id = Number(request, "id", 0);
  const Phase phase = served.monitor().Read().phase;
  if (phase == Phase::kStopped || phase == Phase::kStandingBy) return Failure(409, "the flow is not running here");
  const std::unique_ptr<StateStore> store = served.View();
  if (const auto obstacle = store ? ObstacleToRetry(served.flow(), *store, id) : "no file has been read")
    return Failure(409, *obstacle);
  served.monitor().Submit([id](const Flow& flow, StateStore& own) { RetryFile(flow, own, id); });
  return Accepted();
}

HttpResponse Replay(ServedFlow& served, const IncomingRequest& request) {
  const Location file = LocateRejectFile(served.flow(), Parameter(request, "file"));
  if (served.monitor().paused()) return Failure(409, "the flow is paused; resume it first");
  return served.StartReplay(file.Uri()) ? Accepted() : Failure(409, "another replay is under way");
}

struct Route {
  std::string_view method;
  std::string_view path;
  HttpResponse (*answer)(ServedFlow& served, const IncomingRequest& request);
};

constexpr std::array kRoutes{
    Route{"GET", "/api/files", Files},
    Route{"GET", "/api/rejects", Rejects},
    Route{"GET", "/api/download", Download},
    Route{"POST", "/api/pause", SetPaused<true>},
    Route{"POST", "/api/resume", SetPaused<false>},
    Route{"POST", "/api/retry", Retry},
    Route{"POST", "/api/replay", Replay},
};

HttpResponse AnswerForFlow(const ServedFlows& flows, const IncomingRequest& request) {
  const auto* route = std::ranges::find(kRoutes, request.path, &Route::path);
  if (route == kRoutes.end()) return Failure(404, "there is nothing at this path");
  if (route->method != request.method) return Failure(405, fmt::format("this path takes {}", route->method));
  const std::string name = Parameter(request, "flow");
  for (const auto& served : flows) {
    if (served->flow().name == name || (name.empty() && flows.size() == 1)) return route->answer(*served, request);
  }
  return Failure(404, "no flow here is called " + Quoted(name));
}

HttpResponse Readiness(const ServedFlows& flows) {
  const bool is_ready = std::ranges::none_of(flows, [](const auto& served) {
    const Phase phase = served->monitor().Read().phase;
    return phase == Phase::kStarting || phase == Phase::kRetrying || phase == Phase::kStopped;
  });
  return is_ready ? TextResponse(200, "ready") : TextResponse(503, "a flow is starting, retrying or stopped");
}

bool IsLoopback(const std::string& host) {
  in_addr v4{};
  in6_addr v6{};
  return EqualsIgnoringCase(host, "localhost") ||
         (inet_pton(AF_INET, host.c_str(), &v4) == 1 && ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET) ||
         (inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
}

std::string WithoutPort(std::string_view host) {
  return std::string(host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':')));
}

HttpServerOptions OptionsFor(const ListenAddress& address, const std::string& token) {
  constexpr size_t kShortestToken = 16;
  constexpr const char* kHint = "set MILLRACE_TOKEN to what `openssl rand -hex 16` prints";
  if (token.empty() && !IsLoopback(address.host)) {
    throw Error(Fault::kUsage, fmt::format("to listen on {}, beyond loopback, takes a token", address.host), kHint);
  }
  if (!token.empty() && token.size() < kShortestToken) {
    throw Error(Fault::kUsage, fmt::format("a token has at least {} characters", kShortestToken), kHint);
  }
  RegisterSecret(token);
  return {.address = address, .max_body = 4096};
}

}  // namespace

StatusServer::StatusServer(const ListenAddress& address, std::string token, std::function<ServedFlows()> flows)
    : token_(std::move(token)),
      flows_(std::move(flows)),
      server_(OptionsFor(address, token_), [this](const IncomingRequest& request) {
        HttpResponse response;
        try {
          response = Answer(request);
        } catch (const Error& error) {
          const Fault fault = error.fault();
          response = Failure(fault == Fault::kNotFound ? 404 : fault == Fault::kUsage ? 400 : 503, error.Describe());
        }
        response.headers.insert(
            response.headers.end(),
            {{"Content-Security-Policy",
              "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
             {"X-Content-Type-Options", "nosniff"},
             {"Cache-Control", "no-store"}});
        return response;
      }) {}

HttpResponse StatusServer::Answer(const IncomingRequest& request) const {
  // These show nothing of the flows, so probes and the page that asks for the token need none.
  if (request.path == "/healthz") return TextResponse(200, "ok");
  if (request.path == "/readyz") return Readiness(flows_());
  const std::string_view name = request.path == "/" ? "index.html" : std::string_view(request.path).substr(1);
  if (const auto* asset = std::ranges::find(kAssets, name, &Asset::name); asset != kAssets.end()) {
    const char* type = name.ends_with(".js")    ? "text/javascript; charset=utf-8"
                       : name.ends_with(".css") ? "text/css; charset=utf-8"
                                                : "text/html; charset=utf-8";
    return Typed(200, type, std::string(asset->text));
  }

  if (std::optional<HttpResponse> refusal = Refusal(request)) return *std::move(refusal);
  const ServedFlows flows = flows_();
  if (request.path == "/metrics") return Typed(200, "text/plain; version=0.0.4; charset=utf-8", Metrics(flows));
  if (request.path != "/api/flows") return AnswerForFlow(flows, request);
  Value reports = Value::Array();
  for (const auto& served : flows) reports.Append(ReportOn(*served));
  return Json(Value::Object({{"flows", std::move(reports)}}));
}

std::optional<HttpResponse> StatusServer::Refusal(const IncomingRequest& request) const {
  const std::string_view host = request.Header("Host").value_or("");
  if (!token_.empty()) {
    const std::string wanted = "Bearer " + token_;
    const std::string_view given = request.Header("Authorization").value_or("");
    if (given.size() == wanted.size() && CRYPTO_memcmp(given.data(), wanted.data(), wanted.size()) == 0) return {};
    HttpResponse response = Failure(401, "send the token as Authorization: Bearer TOKEN");
    response.headers.push_back({"WWW-Authenticate", "Bearer"});
    return response;
  }
  // A page elsewhere can point its own name at loopback, and can make the browser send a form here. It cannot forge
  // either header.
  if (!IsLoopback(WithoutPort(host))) return Failure(403, "without a token, only localhost may be named as the host");
  const std::optional<std::string_view> origin = request.Header("Origin");
  if (origin && *origin != "http://" + std::string(host)) return Failure(403, "requests from other sites are refused");
  return std::nullopt;
}

}  // namespace millrace::web
