#pragma once

#include <memory>
#include <string>

#include "dialects/wso2/mediators/compiler.h"
#include "dialects/wso2/mediators/suspension.h"
#include "net/http.h"

namespace millrace::wso2 {

// Where a call goes, and what is done when it fails. Each worker has its own; they share its suspension.
class Endpoint {
 public:
  // `definition` is an <endpoint> that holds <http>, <address> or <default>.
  Endpoint(const Element& definition, Compiler& compiler);

  // A bare address. If it is empty, each message gives its own.
  Endpoint(const ConfigNode& address, const Element& at, Compiler& compiler);

  // Sends the message's body and transport headers. If no answer comes, describes the failure in `reporter` and raises
  // a fault.
  HttpResponse Send(Message& message, Message& reporter);

  // Raises the fault for an answer whose status the caller does not accept.
  [[noreturn]] void Reject(const HttpResponse& response, Message& reporter);

 private:
  void ReadAddress(const Element& target, Compiler& compiler);
  void ReadLogin(const Element& authentication, Compiler& compiler);

  std::string UrlFor(Message& message) const;
  HttpRequest RequestFor(Message& message) const;
  [[noreturn]] static void Fail(int code, const std::string& why, Message& reporter);

  const Stop* stop_;
  std::string url_;
  bool is_template_ = false;
  std::string method_;
  std::string format_;
  std::string authorization_;
  FailurePolicy policy_;

  std::shared_ptr<EndpointHealth> health_;
  std::shared_ptr<HttpClient> client_;
  std::string last_request_;
};

}  // namespace millrace::wso2
