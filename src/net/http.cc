#include "net/http.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/owned.h"
#include "base/text.h"
#include "base/units.h"

namespace millrace {
namespace {

void CheckUrl(const HttpRequest& request) {
  const auto parsed = Own(curl_url(), curl_url_cleanup);
  const CURLUcode code = request.url.find('\0') == std::string::npos
                             ? curl_url_set(parsed.get(), CURLUPART_URL, request.url.c_str(), CURLU_PATH_AS_IS)
                             : CURLUE_MALFORMED_INPUT;
  if (code == CURLUE_OK) return;
  throw Error(Fault::kBadRecord, fmt::format("cannot {}: {}", request.Describe(), curl_url_strerror(code)),
              "write the URL as https://host/path, with %20 for a space");
}

std::vector<std::string> HeaderLines(const HttpRequest& request) {
  // A name with nothing after its colon removes one of libcurl's own headers. "Expect" would cost a round trip.
  std::vector<std::string> lines{"Expect:"};
  for (const auto& [name, value] : request.headers) {
    lines.push_back(Trim(value).empty() ? name + ";" : fmt::format("{}: {}", name, value));
  }
  return lines;
}

}  // namespace

std::optional<HttpHeader> ParseHeaderLine(std::string_view line) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  return HttpHeader{std::string(line.substr(0, colon)), std::string(Trim(line.substr(colon + 1)))};
}

std::optional<std::string_view> FindHeader(std::span<const HttpHeader> headers, std::string_view name) {
  for (const HttpHeader& header : headers) {
    if (EqualsIgnoringCase(header.name, name)) return header.value;
  }
  return std::nullopt;
}

std::string HttpRequest::Describe() const {
  constexpr size_t kLongest = 200;
  std::string shown = url.substr(0, url.find_first_of("?#"));
  if (const size_t scheme = shown.find("://"); scheme != std::string::npos) {
    const size_t host = scheme + 3;
    const size_t at = shown.rfind('@', shown.find('/', host));
    if (at != std::string::npos && at >= host) shown.erase(host, at + 1 - host);
  }
  return Printable(fmt::format("{} {}", method, MaskSecrets(shown).substr(0, kLongest)));
}

std::optional<Duration> HttpResponse::RetryAfter() const {
  constexpr int64_t kYear = 365 * 24 * 3600;  // Keeps any number from overflowing a Duration.
  const auto value = Header("Retry-After");
  if (!value) return std::nullopt;
  if (const auto seconds = ParseInteger(*value)) return std::chrono::seconds(std::clamp<int64_t>(*seconds, 0, kYear));
  const auto until = ParseHttpDate(std::string(*value));
  if (!until) return std::nullopt;
  // The server's own clock is the one that the date was read from.
  const WallTime now = ParseHttpDate(std::string(Header("Date").value_or(""))).value_or(WallNow());
  return std::clamp<Duration>(*until - now, Duration::zero(), std::chrono::seconds(kYear));
}

std::string HttpResponse::Describe() const {
  constexpr size_t kShown = 300;
  constexpr size_t kMasked = 16 << 10;  // More than is shown, so that the cut cannot leave half of a secret.
  const std::string start = MaskSecrets(Trim(std::string_view(body).substr(0, kMasked)));
  if (start.empty()) return fmt::format("status {}", status);
  return fmt::format("status {}: {}{}", status, Printable(start.substr(0, kShown)), start.size() > kShown ? "..." : "");
}

bool IsHttpToken(std::string_view text) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~";
  return !text.empty() && text.find_first_not_of(kAllowed) == std::string_view::npos;
}

void CheckRequest(const HttpRequest& request) {
  if (!IsHttpToken(request.method)) throw Error(Fault::kBadRecord, Quoted(request.method) + " is not an HTTP method");
  CheckUrl(request);
  const auto is_control = [](unsigned char byte) { return (byte < ' ' && byte != '\t') || byte == 0x7f; };
  for (const auto& [name, value] : request.headers) {
    if (!IsHttpToken(name)) throw Error(Fault::kBadRecord, Quoted(name) + " cannot be the name of a header");
    if (std::ranges::any_of(value, is_control)) {
      throw Error(Fault::kBadRecord,
                  fmt::format("the header {} cannot hold a line break or a control character", name));
    }
  }
}

HttpClient::HttpClient(HttpOptions options, const Stop& stop)
    : curl_(std::move(options.curl), stop), max_response_(options.max_response) {}

HttpResponse HttpClient::Send(const HttpRequest& request, const HttpStreams& streams) {
  CheckRequest(request);
  Begin(request);
  if (streams.read) curl_.Upload(streams.length, streams.read);
  if (streams.take) StreamBody(streams);
  HttpResponse response = Finish(request, curl_easy_perform(curl_.handle()));
  if (!response.truncated) return response;
  throw Error(Fault::kBadRecord,
              fmt::format("the response to {} is larger than {}", request.Describe(), FormatSize(max_response_)));
}

void HttpClient::Begin(const HttpRequest& request) {
  response_ = {};
  inside_head_ = false;
  curl_.Begin(request.url);
  const std::string& method = request.method;
  if (method == "HEAD") {
    curl_.Set(CURLOPT_NOBODY, 1);
  } else {
    if (!request.body.empty() || method == "POST" || method == "PUT" || method == "PATCH") curl_.Upload(request.body);
    curl_.Set(CURLOPT_CUSTOMREQUEST, method);
  }
  if (request.at_most_once) curl_.Set(CURLOPT_FRESH_CONNECT, 1);
  curl_.SetList(CURLOPT_HTTPHEADER, HeaderLines(request));
  curl_.OnHeader([this](std::string_view line) { TakeHeader(line); });
  curl_.OnBody([this](std::string_view bytes) { return TakeBody(bytes); });
  curl_.Starting();
}

HttpResponse HttpClient::Finish(const HttpRequest& request, int curl_code) {
  if (const int code = curl_.Finished(curl_code); code != CURLE_OK) throw curl_.Failure(code, request.Describe());
  if (inside_head_) {  // libcurl takes that for a response with no body.
    throw Error(Fault::kUnavailable,
                fmt::format("cannot {}: the response broke off in its headers", request.Describe()));
  }
  response_.status = curl_.status();
  return std::move(response_);
}

void HttpClient::TakeHeader(std::string_view line) {
  constexpr size_t kMostHeaders = 500;
  if (line.empty()) {
    inside_head_ = false;
  } else if (line.starts_with("HTTP/")) {
    inside_head_ = true;
    response_.headers.clear();  // Those of a proxy, a redirect or a 100 Continue.
  } else if (auto header = ParseHeaderLine(line); header && response_.headers.size() < kMostHeaders) {
    response_.headers.push_back(std::move(*header));
  }
}

void HttpClient::StreamBody(const HttpStreams& streams) {
  constexpr int64_t kBufferSize = 256 << 10;
  curl_.Set(CURLOPT_BUFFERSIZE, kBufferSize);
  curl_.OnWait([&] { return streams.take({}); });
  curl_.OnBody([&](std::string_view bytes) {
    if (response_.status == 0) {
      response_.status = curl_.status();
      if (response_.ok() && streams.check) streams.check(response_);
    }
    return response_.ok() ? streams.take(bytes) : TakeBody(bytes);
  });
}

bool HttpClient::TakeBody(std::string_view bytes) {
  const uint64_t room = max_response_ - response_.body.size();
  response_.body.append(bytes.substr(0, room));
  response_.truncated = bytes.size() > room;
  return !response_.truncated;
}

}  // namespace millrace
