#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dialects/wso2/mediators/compiler.h"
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
  struct Health;

  void ReadAddress(const Element& target, Compiler& compiler);
  void ReadFailurePolicy(const Element& target, Compiler& compiler);
  void ReadLogin(const Element& authentication, Compiler& compiler);

  std::string UrlFor(Message& message) const;
  HttpRequest RequestFor(Message& message) const;
  void NoteFailure(int code);
  [[noreturn]] static void Fail(int code, const std::string& why, Message& reporter);

  const Stop* stop_;
  std::string url_;
  bool is_template_ = false;
  std::string method_;
  std::string format_;
  std::string authorization_;
  HttpOptions options_;

  std::optional<std::vector<int64_t>> suspend_codes_;  // Unset: those of connections.
  Duration suspension_ = std::chrono::seconds(30);
  double progression_ = 1;
  Duration longest_suspension_ = std::chrono::hours(24);
  std::vector<int64_t> tolerated_codes_{101504, 101505};
  int64_t tolerated_failures_ = 0;

  std::shared_ptr<Health> health_;
  std::shared_ptr<HttpClient> client_;
  std::string last_request_;
};

}  // namespace millrace::wso2
