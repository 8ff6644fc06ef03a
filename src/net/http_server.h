#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "net/http.h"

namespace millrace {

struct ListenAddress {
  std::string host = "127.0.0.1";
  int port = 0;  // 0 takes any that is free.

  // "8080" and ":8080" are on loopback; "0.0.0.0:8080" and "[::1]:8080" are where they say. Throws Fault::kUsage.
  static ListenAddress Parse(std::string_view text);
};

struct HttpServerOptions {
  ListenAddress address;
  uint64_t max_body = 64 << 20;  // Once any Content-Encoding is undone. A larger one is answered with 413.
  size_t threads = 8;            // Each serves one connection at a time.
};

struct IncomingRequest {
  std::string method;
  std::string target;                                      // The path and the query, as they were sent.
  std::string path;                                        // Decoded.
  std::vector<std::pair<std::string, std::string>> query;  // Decoded, and sorted by name.
  std::vector<HttpHeader> headers;                         // As they were sent.
  std::string body;
  std::string peer;  // Its IP address.

  std::optional<std::string_view> Header(std::string_view name) const { return FindHeader(headers, name); }
};

// Serves plain HTTP on threads of its own for as long as it lives. The head of a request may be 64 KiB and each of its
// lines 8 KiB, and a client may be silent for five seconds.
class HttpServer {
 public:
  // Called on several threads at once, for every method and path. What it throws is answered with the message: as 400
  // if it is Fault::kBadRecord or kBadFile, as 503 if it is any other Error, and otherwise as 500.
  using Handler = std::function<HttpResponse(IncomingRequest request)>;

  // Is listening when it returns. Throws Fault::kUnavailable if the address cannot be had.
  HttpServer(const HttpServerOptions& options, Handler handler);
  ~HttpServer();  // Answers the requests in hand first.

  int port() const;
  std::string url() const;  // "http://127.0.0.1:8080".

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// A response of one line of plain text.
HttpResponse TextResponse(int status, std::string_view line);

}  // namespace millrace
