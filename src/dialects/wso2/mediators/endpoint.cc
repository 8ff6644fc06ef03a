#include "dialects/wso2/mediators/endpoint.h"

#include "base/bytes.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "net/percent.h"

namespace millrace::wso2 {
namespace {

constexpr std::string_view kUnencoded = "legacy-encoding:";

const Regex& TemplateVariable() {
  static const Regex variable(R"(\{(\+?)((?:uri\.var|query\.param)\.[\w.-]+)\})");
  return variable;
}

void CheckAddress(const ConfigNode& address, Compiler& compiler) {
  static const Regex http(R"((?is)(?:legacy-encoding:)?(?:https?://|\{).*)");
  if (http.Matches(address.text)) return;
  compiler.Refuse(address.place, fmt::format("the address {} is not supported", Quoted(MaskSecrets(address.text))),
                  "an http or https address; to write a file, set transport.vfs.ReplyFileURI");
}

// Those that describe one transfer, and are not passed on to the next.
bool IsOfOneTransfer(std::string_view header) {
  static const Regex names("(?i)connection|keep-alive|transfer-encoding|content-(length|type|encoding)|date|server");
  return names.Matches(header);
}

// Whether a value would change the shape of a path, although it is encoded.
bool IsPathStep(std::string_view value) { return value == "." || value == ".."; }

}  // namespace

Endpoint::Endpoint(const ConfigNode& address, const Element& at, Compiler& compiler)
    : stop_(&compiler.project().stop()),
      url_(address.text),
      health_(compiler.project().Shared<EndpointHealth>(at, std::make_shared<EndpointHealth>)) {
  if (!url_.empty()) CheckAddress(address, compiler);
  policy_.suspend_codes.emplace();  // A bare address is never suspended.
}

Endpoint::Endpoint(const Element& definition, Compiler& compiler) : Endpoint({}, definition, compiler) {
  compiler.Allow(definition, {"name"}, {"http", "address", "default"});
  for (const Element& target : definition.children) {
    if (target.name != "http" && target.name != "address" && target.name != "default") continue;
    compiler.Allow(target, {"method", "uri", "uri-template", "format"},
                   {"timeout", "suspendOnFailure", "markForSuspension", "authentication"});
    ReadAddress(target, compiler);
    policy_ = ReadFailurePolicy(target, compiler);
    if (const Element* authentication = target.Child("authentication")) ReadLogin(*authentication, compiler);
  }
  if (definition.children.empty()) compiler.RequiredChild(definition, "address");
}

void Endpoint::ReadAddress(const Element& target, Compiler& compiler) {
  format_ = compiler.Choice(target, "format", {"rest", "pox", "soap11", "soap12", "get"});
  if (target.Find("method") != nullptr) {
    method_ = compiler.Choice(target, "method", {"POST", "GET", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"});
  }
  if (format_ == "get") method_ = "GET";
  if (target.name == "default") return;
  is_template_ = target.name == "http";
  const ConfigNode address = compiler.project().Substitute(
      compiler.Required(target, is_template_ ? "uri-template" : "uri"), compiler.problems());
  if (address.type != ConfigNode::Type::kNull) CheckAddress(address, compiler);
  url_ = address.text;
  if (is_template_ && TemplateVariable().Replace(url_, "").find('{') != std::string::npos) {
    compiler.Refuse(address.place, "this kind of variable is not supported", "{uri.var.name} or {query.param.name}");
  }
}

void Endpoint::ReadLogin(const Element& authentication, Compiler& compiler) {
  compiler.Allow(authentication, {}, {"basicAuth"});
  const Element* basic = authentication.Child("basicAuth");
  if (basic == nullptr) return;
  compiler.Allow(*basic, {}, {"username", "password"});
  const auto read = [&](std::string_view name) {
    const ConfigNode given = ConfigNode::Scalar(basic->ChildText(name), basic->place);
    if (given.text.starts_with('{')) compiler.Refuse(basic->place, "a computed login is not supported", "$SYSTEM:NAME");
    return compiler.project().Substitute(given, compiler.problems()).text;
  };
  const std::string password = read("password");
  authorization_ = "Basic " + Base64(read("username") + ":" + password);
  RegisterSecret(password);
}

std::string Endpoint::UrlFor(Message& message) const {
  if (!is_template_) return url_.empty() ? message.to : url_;
  std::string_view rest = url_;
  const bool unencoded = rest.starts_with(kUnencoded);
  if (unencoded) rest.remove_prefix(kUnencoded.size());
  std::string url;
  for (Regex::Groups variable; TemplateVariable().Search(rest, &variable); rest = {variable[0].end(), rest.end()}) {
    url.append(rest.begin(), variable[0].begin());
    const Property* value = message.properties().Find(variable[2]);
    if (value == nullptr) throw Error(Fault::kBadRecord, fmt::format("the property {} is not set", variable[2]));
    if (url.find('?') == std::string::npos && IsPathStep(value->text)) {
      throw Error(Fault::kBadRecord, fmt::format("{} cannot be {} in a path", variable[2], Quoted(value->text)));
    }
    // A variable at the very start is the address itself.
    const bool reserved = unencoded || url.empty() || !variable[1].empty();
    url += PercentEncode(value->text, reserved ? ":/?#[]@!$&'()*+,;=%" : "");
  }
  return url.append(rest);
}

HttpRequest Endpoint::RequestFor(Message& message) const {
  const Properties& switches = message.properties(Scope::kAxis2);
  const Properties& headers = message.properties(Scope::kTransport);
  HttpRequest request{.method = method_.empty() ? std::string(switches.Text("HTTP_METHOD")) : method_,
                      .url = UrlFor(message)};
  if (request.method.empty()) request.method = "POST";
  if (request.url.empty()) throw Error(Fault::kBadRecord, "the call has no endpoint, and the header To is not set");
  if (!is_template_) request.url += switches.Text("REST_URL_POSTFIX");
  for (const auto& [name, value] : headers.entries()) {
    if (!IsOfOneTransfer(name)) request.headers.push_back({name, value.text});
  }
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty() && headers.Find(name) == nullptr) request.headers.push_back({name, value});
  };
  add("Authorization", authorization_);
  add("Idempotency-Key", fmt::format("{}-{}", Hex(message.fingerprint()), message.calls));
  if (request.method == "GET" || request.method == "HEAD" || switches.IsTrue("NO_ENTITY_BODY")) return request;

  std::string_view type = format_ == "pox" ? "application/xml" : switches.Text("messageType");
  if (type.empty()) type = switches.Text("ContentType");
  if (type.empty()) type = Body::ContentOfType(message.body().type);
  if (format_.starts_with("soap")) {
    type = format_ == "soap11" ? "text/xml; charset=UTF-8" : "application/soap+xml; charset=UTF-8";
    request.body = message.EnvelopeXml(format_ == "soap11" ? kSoap11Namespace : kSoap12Namespace);
    CheckXmlText(request.body);
  } else {
    request.body = message.BodyAs(type).text;
  }
  if (!type.empty()) request.headers.push_back({"Content-Type", std::string(type)});
  return request;
}

HttpResponse Endpoint::Send(Message& message, Message& reporter) {
  const HttpRequest request = RequestFor(message);
  CheckRequest(request);
  last_request_ = request.Describe();
  if (health_->IsSuspended()) {
    Fail(kSuspended, fmt::format("{} was not sent: the endpoint is suspended after a failure", last_request_),
         reporter);
  }
  if (!client_) {
    HttpOptions options;
    options.curl.total_timeout = policy_.timeout;
    options.curl.stall_timeout = {};
    client_ = std::make_shared<HttpClient>(options, *stop_);
  }
  const Instant start = Now();
  try {
    HttpResponse response = client_->Send(request);
    if (response.status < 400) health_->NoteSuccess();
    return response;
  } catch (const Error& error) {
    if (error.fault() == Fault::kBadRecord || stop_->requested()) throw;
    constexpr double kNearlyAll = 0.99;  // libcurl keeps its own time, in milliseconds.
    const int code = Now() - start >= policy_.timeout * kNearlyAll ? kTimedOut : kConnectionFailed;
    health_->NoteFailure(code, policy_);
    Fail(code, error.what(), reporter);
  }
}

void Endpoint::Reject(const HttpResponse& response, Message& reporter) {
  health_->NoteFailure(kCallFailed, policy_);
  reporter.met_outage |= response.status >= 502 && response.status <= 504;
  Fail(kCallFailed, fmt::format("{}: {}", last_request_, response.Describe()), reporter);
}

void Endpoint::Fail(int code, const std::string& why, Message& reporter) {
  reporter.met_outage |= code != kCallFailed;
  DescribeFault(code, Error(Fault::kBadRecord, why), reporter.properties());
  throw Error(Fault::kBadRecord, why);
}

}  // namespace millrace::wso2
