#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/retry.h"
#include "net/http.h"

namespace millrace {

struct HttpPoolOptions {
  HttpOptions http;
  size_t concurrency = 1;  // A request keeps its place while it waits to be tried again.
  Duration spacing{};      // Between the starts of any two attempts.
  RetryPolicy retry;

  // Throws if a response is no answer to its request: Fault::kUnavailable to have it tried again.
  std::function<void(const HttpRequest&, const HttpResponse&)> screen;
};

// Keeps many requests in flight from one thread of its own, over connections that it reuses. Requests start in the
// order in which they were handed in. Thread-safe.
class HttpPool {
 public:
  HttpPool(HttpPoolOptions options, const Stop& stop);
  HttpPool(const HttpPool&) = delete;
  HttpPool& operator=(const HttpPool&) = delete;
  ~HttpPool();

  // Waits for the responses, and returns them in the order of `requests`, which must have passed CheckRequest.
  //
  // The first request that cannot be answered ends the pool: every call, waiting or still to come, throws its Error.
  // After a stop is requested nothing is tried again, and what has not started within a few seconds fails.
  std::vector<HttpResponse> Send(std::span<const HttpRequest> requests);

  bool failed() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace millrace
