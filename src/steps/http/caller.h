#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/checksum.h"
#include "format/writer.h"
#include "steps/http/endpoint.h"

namespace millrace {

// Makes the Idempotency-Key of each request: the same whenever that request is made again, and unlike any other's.
class IdempotencyKeys {
 public:
  explicit IdempotencyKeys(std::string_view node) : node_(Checksum(node)) {}

  // For the request that carries the selected rows.
  std::string Next(const Batch& batch, const RecordContext& context);

 private:
  uint64_t node_;
  std::pair<uint64_t, uint64_t> block_;           // The file, and the place in it, that `uses_` is for.
  std::unordered_map<std::string, size_t> uses_;  // One record can give rise to many requests.
};

// One worker's way to an endpoint.
class HttpCaller {
 public:
  struct Exchange {
    std::vector<Row> rows;
    HttpResponse response;
  };

  explicit HttpCaller(std::shared_ptr<HttpEndpoint> endpoint);

  // Sends the selected rows, and returns the requests that were accepted, in order. `refused` is replaced by all other
  // rows, ascending. Throws if the server is down or denies access.
  std::vector<Exchange> Call(const Batch& batch, const RecordContext& context, std::vector<RowError>& refused);

 private:
  std::string WriteBody(Batch& records, std::vector<RowError>& refused);

  std::shared_ptr<HttpEndpoint> endpoint_;
  std::shared_ptr<HttpPool> pool_;
  IdempotencyKeys keys_;
  Encoded encoded_;
};

}  // namespace millrace
