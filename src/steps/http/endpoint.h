#pragma once

// What the http step and the http sink share: their options, checked, and the pool that all their workers send through.

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/component.h"
#include "net/http_pool.h"
#include "steps/http/recipe.h"

namespace millrace {

// The options of both, followed by `more`.
std::vector<Option> HttpEndpointOptions(const std::vector<Option>& more = {});

// What a status says of the records in a request.
enum class StatusAction { kAccept, kReject, kRetry, kPause };

// Thread-safe.
class HttpEndpoint {
 public:
  // Reports mistakes to the settings' problems, and opens no connection.
  HttpEndpoint(const Settings& settings, const BuildContext& context, uint64_t max_response);

  const RequestRecipe& recipe() const { return recipe_; }
  StatusAction ActionFor(int status) const;
  Pacing pacing() const;

  // With one request in flight, the server is promised the order of the file.
  bool ordered() const { return options_.concurrency == 1; }

  // The same for every worker, until it fails and the flow starts again. It must not outlive the endpoint.
  std::shared_ptr<HttpPool> Pool();

 private:
  void Screen(const HttpRequest& request, const HttpResponse& response) const;

  RequestRecipe recipe_;
  std::map<int, StatusAction> statuses_;
  HttpPoolOptions options_;
  const Stop& stop_;
  std::mutex mutex_;
  std::weak_ptr<HttpPool> pool_;
};

}  // namespace millrace
