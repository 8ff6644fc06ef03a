// An HTTP server, and the answers to its requests.

#include "net/http_server.h"

#include <algorithm>
#include <future>
#include <map>
#include <mutex>

#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/console.h"
#include "dialects/gingester/transformers/http_headers.h"
#include "engine/circuit/streams.h"
#include "format/repair.h"
#include "storage/path.h"

namespace millrace::gingester {
namespace {

// The answer that a request is waiting for. If the last item that could give it is gone, it is a 500.
class Pending final : public circuit::Thing {
 public:
  ~Pending() override {
    if (!is_sent_) promise_.set_value(TextResponse(500, "the flow gave no response"));
  }

  std::string Show() const override { return "response"; }
  std::future<HttpResponse> future() { return promise_.get_future(); }

  static void Edit(V v, bool sends, const std::function<void(HttpResponse&)>& edit) {
    static const Key key("http.response");
    const Item found = key.Fetch(v.context, kThing);
    auto* self = dynamic_cast<Pending*>(&found.thing());
    if (self == nullptr) Fail("http.response is not a response of HttpServer");
    const std::lock_guard lock(self->mutex_);
    if (self->is_sent_) throw Thrown("IllegalStateException", "the response has been sent already");
    edit(self->response_);
    self->is_sent_ = sends;
    if (sends) self->promise_.set_value(std::move(self->response_));
  }

 private:
  std::mutex mutex_;
  std::promise<HttpResponse> promise_;
  HttpResponse response_{.status = 200};
  bool is_sent_ = false;
};

Item Describe(const IncomingRequest& request, const std::array<bool, 3>& stashes) {
  const auto text = [](std::string_view bytes) { return Item::Text(RepairUtf8(std::string(bytes))); };
  std::array<Stash, 3> parts;
  for (const auto& [name, value] : request.headers) parts[0].emplace_back(name, text(value));
  for (const auto& [name, value] : request.query) parts[1].emplace_back(RepairUtf8(name), text(value));
  for (const std::string_view cookie : Split(request.Header("Cookie").value_or(""), ';')) {
    const size_t equals = cookie.find('=');
    if (equals == std::string_view::npos) continue;
    const Item name = text(Trim(cookie.substr(0, equals)));
    const Item value = text(Trim(cookie.substr(equals + 1)));
    parts[2].emplace_back(name.text(), Bean(value.text(), {{"name", name}, {"value", value}}));
  }
  const size_t mark = request.target.find('?');
  Stash facts{
      {"method", text(request.method)},
      {"path", text(request.path)},
      {"object", Bean(request.method + " " + request.target,
                      {{"remoteAddr", text(request.peer)}, {"requestURI", text(request.target.substr(0, mark))}})}};
  if (mark != std::string::npos) facts.emplace_back("queryString", text(request.target.substr(mark + 1)));
  for (size_t i = 0; i < parts.size(); ++i) {
    if (stashes[i]) facts.emplace_back(std::array{"headers", "query", "cookies"}[i], MapOf(parts[i]));
  }
  return MapOf(facts);
}

Behaviour Serve(Setup& s) {
  s.NotSupported({"keyStore", "trustStore", "gzipMethods", "gzipMimeTypes", "gzipPaths"});
  std::string host = s.Has("address") ? s.String("address") : "";
  if (host.find(':') != std::string::npos && host[0] != '[') host = "[" + host + "]";
  const std::string port = s.String("port");
  const std::string place = port.find(':') != std::string::npos ? port : host + ":" + port;
  const HttpServerOptions options{.address = ListenAddress::Parse(place), .threads = 32};
  return [options, stashes = std::array{s.Flag("stashHeaders"), s.Flag("stashQuery"), s.Flag("stashCookies")},
          &stop = s.stop](V v) {
    const HttpServer server(options, [&](IncomingRequest request) {
      auto pending = std::make_shared<Pending>();
      std::future<HttpResponse> response = pending->future();
      Stash stash{{"description", Item::Text(RepairUtf8(request.method + " " + request.path))},
                  {"http", MapOf({{"request", Describe(request, stashes)},
                                  {"response", Item::Of(kThing, std::move(pending))}})}};
      v.Emit(circuit::InputOf(Item::Bytes(std::move(request.body))), std::move(stash));
      // Whoever holds the request may be waiting for the server to end.
      while (response.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
        if (stop.requested()) return TextResponse(503, "the server is stopping");
      }
      return response.get();
    });
    Say(LogLevel::kInfo, "Listening on " + server.url());
    stop.Sleep(Duration::max());
  };
}

std::optional<int> StatusOf(const Setup& s, std::string_view name) {
  if (!s.Has(name)) return std::nullopt;
  if (s.Integer(name, 200) > 599) Refuse("a status is at most 599");
  return s.Integer(name);
}

Behaviour Respond(Setup& s) {
  static const std::map<std::string, const char*> kTypes{
      {".css", "text/css"},        {".csv", "text/csv"},          {".gif", "image/gif"},
      {".gz", "application/gzip"}, {".htm", "text/html"},         {".html", "text/html"},
      {".ico", "image/x-icon"},    {".jpeg", "image/jpeg"},       {".jpg", "image/jpeg"},
      {".js", "text/javascript"},  {".json", "application/json"}, {".pdf", "application/pdf"},
      {".png", "image/png"},       {".svg", "image/svg+xml"},     {".txt", "text/plain"},
      {".xml", "application/xml"}, {".zip", "application/zip"}};
  return [status = StatusOf(s, "statusCode"), headers = HeadersOf(s), name = s.Template("detectContentTypeFrom")](V v) {
    std::string body = v.in.input().ReadAll();
    const auto type = kTypes.find(AsciiLower(ExtensionOf(name(v))));
    Pending::Edit(v, /*sends=*/true, [&](HttpResponse& response) {
      SetHeaders(headers, v, response.headers);
      if (type != kTypes.end() && !response.Header("Content-Type")) {
        response.headers.push_back({"Content-Type", type->second});
      }
      response.status = status.value_or(response.status);
      response.body = std::move(body);
    });
    v.Emit(Item::Text("http respond signal"));
  };
}

Behaviour Prepare(Setup& s) {
  if (!s.Has("headers")) s.Get("status");
  return [status = StatusOf(s, "status"), headers = HeadersOf(s)](V v) {
    Pending::Edit(v, /*sends=*/false, [&](HttpResponse& response) {
      SetHeaders(headers, v, response.headers);
      response.status = status.value_or(response.status);
    });
    v.Emit(v.in);
  };
}

}  // namespace

Family HttpServerTransformers() {
  return {
      "HTTP server",
      {
          {"HttpServer", kAny, kInput,
           "port*=8080 ; address stashHeaders=true stashQuery=true stashCookies=true inflateBufferSize# keyStore "
           "trustStore gzipMethods gzipMimeTypes gzipPaths",
           Serve, kInline | kEndless},
          {"HttpRespond", kInput, kText, "[statusCode#] [headers{}] ; detectContentTypeFrom~=${description}", Respond},
          {"HttpSetStatus", kAny, kSame, "status#", Prepare},
          {"HttpSetHeaders", kAny, kSame, "headers{}", Prepare},
      }};
}

}  // namespace millrace::gingester
