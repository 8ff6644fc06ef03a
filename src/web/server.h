#pragma once

#include <functional>
#include <string>

#include "net/http_server.h"
#include "web/served_flow.h"

namespace millrace::web {

// Serves the status page, its API, the metrics and the health checks for as long as it lives.
class StatusServer {
 public:
  // Throws Fault::kUsage if the address is not on loopback and there is no token.
  StatusServer(const ListenAddress& address, std::string token, std::function<ServedFlows()> flows);

  std::string url() const { return server_.url(); }

 private:
  HttpResponse Answer(const IncomingRequest& request) const;
  std::optional<HttpResponse> Refusal(const IncomingRequest& request) const;

  const std::string token_;
  const std::function<ServedFlows()> flows_;
  HttpServer server_;
};

}  // namespace millrace::web
