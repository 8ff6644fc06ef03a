#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "net/curl.h"
#include "net/percent.h"

namespace millrace {

struct HttpHeader {
  std::string name;
  std::string value;
};

// "Name: value". Nothing if the line has no colon.
std::optional<HttpHeader> ParseHeaderLine(std::string_view line);

// The value of the first header of that name, in any letter case.
std::optional<std::string_view> FindHeader(std::span<const HttpHeader> headers, std::string_view name);

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::vector<HttpHeader> headers;
  std::string body;

  // libcurl sends a request again, unasked, if a kept connection closes before the reply. This one takes a new one.
  bool at_most_once = false;

  // For messages: the method and the URL, without the login and the query, where secrets go.
  std::string Describe() const;
};

struct HttpResponse {
  int status = 0;
  std::vector<HttpHeader> headers;
  std::string body;
  bool truncated = false;  // The body went on past HttpOptions::max_response. HttpClient::Send throws instead.

  bool ok() const { return status >= 200 && status < 300; }

  std::optional<std::string_view> Header(std::string_view name) const { return FindHeader(headers, name); }

  // How long the server asks to be left alone, whether it gave seconds or a date.
  std::optional<Duration> RetryAfter() const;

  // For messages: the status and the start of the body, on one line.
  std::string Describe() const;
};

struct HttpOptions {
  CurlOptions curl;
  uint64_t max_response = 64 << 20;
};

// Bodies that are too large to hold. Each is optional.
struct HttpStreams {
  // Gives the `length` bytes to send in place of the request's body.
  std::function<size_t(std::span<char> into)> read;
  uint64_t length = 0;

  // Takes the body of a 2xx response, and no bytes about once a second while the server is silent. Returning false ends
  // the transfer early, as a success; if no response had come by then, its status is 0.
  std::function<bool(std::string_view bytes)> take;

  // Sees the status and the headers of a 2xx response before `take` sees a byte, and may throw.
  std::function<void(const HttpResponse& head)> check;
};

// Whether `text` can be a method or the name of a header.
bool IsHttpToken(std::string_view text);

// Throws Fault::kBadRecord if the request cannot be sent as it is: its URL does not parse, or a header has a bad name,
// or a line break in its value.
void CheckRequest(const HttpRequest& request);

// Sends one request at a time, over connections that it keeps. For many in flight, see HttpPool.
class HttpClient {
 public:
  HttpClient(HttpOptions options, const Stop& stop);

  // Returns the response whatever its status, and does not retry. Throws what CheckRequest and Curl::Perform throw, and
  // Fault::kBadRecord for a response that is too large.
  HttpResponse Send(const HttpRequest& request, const HttpStreams& streams = {});

  // Send in two halves, for a caller that runs curl() in a multi handle in between. `request` must have been checked,
  // and must outlive the transfer.
  void Begin(const HttpRequest& request);
  HttpResponse Finish(const HttpRequest& request, int curl_code);
  Curl& curl() { return curl_; }

 private:
  void TakeHeader(std::string_view line);
  bool TakeBody(std::string_view bytes);
  void StreamBody(const HttpStreams& streams);

  Curl curl_;
  uint64_t max_response_;
  HttpResponse response_;
  bool inside_head_ = false;
};

}  // namespace millrace
