#include "storage/webhdfs/client.h"

#include <fmt/core.h>

#include <array>

#include "base/log.h"
#include "base/text.h"
#include "storage/uri.h"

namespace millrace {
namespace {

constexpr int kBadRequest = 400;
constexpr int kUnauthorized = 401;
constexpr uint64_t kLargestListing = 512 << 20;  // Before Hadoop 2.8, a folder comes in one reply.
constexpr const char* kPortHint = "give the NameNode's HTTP port: 9870 on Hadoop 3, 50070 on Hadoop 2";

struct KnownException {
  std::string_view name;
  Fault fault;
  const char* hint;
};

// Any other is taken for a failure that may pass, as safe mode and the recovery of a file do.
constexpr std::array kKnownExceptions{
    KnownException{"FileNotFoundException", Fault::kNotFound, ""},
    KnownException{"FileAlreadyExistsException", Fault::kExists, ""},
    KnownException{"AccessControlException", Fault::kDenied, "check user, and the owner and the mode of the folder"},
    KnownException{"SecurityException", Fault::kDenied, "check user and delegation_token"},
    KnownException{"InvalidToken", Fault::kDenied, "get a new delegation_token"},
    KnownException{"InvalidPathException", Fault::kDenied, "use a name with no colon"},
    KnownException{"IllegalArgumentException", Fault::kDenied, ""},
    KnownException{"StandbyException", Fault::kUnavailable, "name the active NameNode, or an HttpFS gateway"},
};

}  // namespace

WebHdfsClient::WebHdfsClient(const Server& server, WebHdfsSettings settings)
    : server_(server),
      settings_(std::move(settings)),
      scheme_(settings_.tls ? "https" : "http"),
      http_({.curl = {.protocols = settings_.tls ? "https" : "http,https",
                      .connect_timeout = server.timeout,
                      .stall_timeout = server.timeout,
                      .ca_file = settings_.ca_file},
             .max_response = kLargestListing},
            *server.stop) {}

Value WebHdfsClient::Call(const WebHdfsRequest& request) { return Result(request, AskNameNode(request)); }

std::optional<Value> WebHdfsClient::CallIfKnown(const WebHdfsRequest& request) {
  const HttpResponse response = AskNameNode(request);
  if (response.status == kBadRequest) return std::nullopt;
  return Result(request, response);
}

void WebHdfsClient::Transfer(const WebHdfsRequest& request, const HttpStreams& streams) {
  // A gateway may serve a read itself. A write that was not redirected has been sent no bytes.
  HttpResponse response = AskNameNode(request, {.take = streams.take});
  const std::optional<std::string_view> location = response.Header("Location");
  if (response.status / 100 == 3 && location) {
    response = http_.Send({.method = request.method,
                           .url = DataNodeUrl(request, *location),
                           .headers = {{"Content-Type", "application/octet-stream"}}},
                          streams);
  } else if (response.ok() && !streams.take) {
    throw server_.Failure(Fault::kDenied, request.action, request.path, "the server named no DataNode", kPortHint);
  }
  if (response.status != 0 && !response.ok()) throw Failure(request, response);
}

std::string WebHdfsClient::Native(const std::string& path) {
  if (path != "/~" && !path.starts_with("/~/")) return path;
  if (home_.empty()) home_ = Call({"find the user's folder on", "/", "GET", "op=GETHOMEDIRECTORY"})["Path"].text();
  return home_ + path.substr(2);
}

HttpResponse WebHdfsClient::AskNameNode(const WebHdfsRequest& request, const HttpStreams& streams) {
  std::string url = fmt::format("{}://{}/webhdfs/v1{}?{}", scheme_, HostAndPort(server_.host, settings_.port),
                                PercentEncode(Native(request.path), "/"), request.query);
  if (!settings_.delegation_token.empty()) {
    url += "&delegation=" + PercentEncode(settings_.delegation_token);
  } else if (!settings_.user.empty()) {
    url += "&user.name=" + PercentEncode(settings_.user);
  }
  try {
    return http_.Send({.method = request.method, .url = url, .at_most_once = request.query.starts_with("op=RENAME")},
                      streams);
  } catch (const Error& error) {
    if (error.fault() != Fault::kUnavailable || server_.scheme != "hdfs") throw;
    throw Error(error.fault(), error.what(), "check that the NameNode is up, and http_port: Hadoop 2 uses 50070");
  }
}

std::string WebHdfsClient::DataNodeUrl(const WebHdfsRequest& request, std::string_view location) {
  const size_t path_start = location.find("/webhdfs/v1/");
  const size_t query_start = location.find('?', path_start);
  if (query_start == std::string_view::npos) return std::string(location);  // A gateway's own kind of address.
  const std::string origin = settings_.datanode.empty() ? std::string(location.substr(0, path_start))
                                                        : fmt::format("{}://{}", scheme_, settings_.datanode);
  std::string path(location.substr(path_start, query_start - path_start));
  const std::string_view query = location.substr(query_start);
  // Some DataNodes decode the path twice, and would take "%41" for "A". They show it by finding a lone "%" malformed.
  if (path.find("%25") != std::string::npos) {
    const std::string operation = request.query.substr(0, request.query.find('&'));
    const std::string probe = origin + "/webhdfs/v1/%25" + ReplaceAll(query, operation, "op=OPEN");
    const HttpResponse reply =
        http_.Send({.url = probe}, {.take = [](std::string_view bytes) { return bytes.empty(); }});
    if (reply.status == kBadRequest) path = ReplaceAll(path, "%25", "%2525");
  }
  return origin + path + std::string(query);
}

Value WebHdfsClient::Result(const WebHdfsRequest& request, const HttpResponse& response) const {
  Value result = Value::ParseOrNull(response.body);
  if (!response.ok() || (result.is_null() && !response.body.empty())) throw Failure(request, response);
  return result;
}

Error WebHdfsClient::Failure(const WebHdfsRequest& request, const HttpResponse& response) const {
  const auto failure = [&](Fault fault, std::string_view reason, const char* hint) {
    return server_.Failure(fault, request.action, request.path, reason, hint);
  };
  const Value remote = Value::ParseOrNull(response.body)["RemoteException"];
  if (remote.is_null()) {
    const bool cut_short = response.body.starts_with('{') && Value::ParseOrNull(response.body).is_null();
    if (response.status >= 500 || cut_short) return failure(Fault::kUnavailable, response.Describe(), "");
    if (response.status != kUnauthorized) return failure(Fault::kDenied, response.Describe(), kPortHint);
    return failure(Fault::kDenied, "the server wants a login", "set user, or delegation_token if it uses Kerberos");
  }
  const std::string_view message = remote["message"].text();
  const std::string& name = remote["exception"].text();
  const std::string reason =
      Printable(MaskSecrets(message.substr(0, message.find('\n'))));  // A stack trace may follow.
  for (const KnownException& known : kKnownExceptions) {
    if (known.name == name) return failure(known.fault, reason, known.hint);
  }
  return failure(Fault::kUnavailable, Printable(name) + ": " + reason, "");
}

}  // namespace millrace
