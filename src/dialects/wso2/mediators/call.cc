// The mediators that send the message to a server. Both wait for the answer.

#include <fmt/core.h>

#include "base/text.h"
#include "config/spec.h"
#include "dialects/wso2/mediators/catalog.h"
#include "dialects/wso2/mediators/endpoint.h"
#include "dialects/wso2/mediators/part.h"

namespace millrace::wso2 {
namespace {

using EndpointOf = std::function<Endpoint&(Message&)>;

EndpointOf Only(Endpoint endpoint) {
  return [only = std::make_shared<Endpoint>(std::move(endpoint))](Message&) -> Endpoint& { return *only; };
}

EndpointOf NamedEndpoint(const Element& element, std::string_view attribute, Compiler& compiler) {
  const auto load = [&](const ConfigNode& key) {
    const Element* definition = compiler.project().Resolve("endpoint", key.text, compiler.problems());
    if (definition != nullptr) return Endpoint(*definition, compiler);
    const std::vector<std::string_view> known = compiler.project().Names("endpoint");
    compiler.Refuse(key.place, fmt::format("there is no endpoint named {}", Quoted(key.text)),
                    known.empty() ? "put its file in endpoints/, beside sequences/" : SuggestName(key.text, known));
    return Endpoint({}, element, compiler);
  };
  return compiler.Keyed<Endpoint>(element, load, attribute);
}

EndpointOf CompileEndpoint(const Element& holder, Compiler& compiler) {
  for (const char* attribute : {"endpoint", "endpointKey"}) {
    if (holder.Find(attribute) != nullptr) return NamedEndpoint(holder, attribute, compiler);
  }
  const Element* endpoint = holder.Child("endpoint");
  if (endpoint == nullptr) {
    const ConfigNode* url = holder.Find("serviceURL");
    return Only(Endpoint(url != nullptr ? compiler.project().Substitute(*url, compiler.problems()) : ConfigNode(),
                         holder, compiler));
  }
  if (endpoint->Find("key") == nullptr) return Only(Endpoint(*endpoint, compiler));
  compiler.Allow(*endpoint, {"key", "name"});
  return NamedEndpoint(*endpoint, "key", compiler);
}

bool IsExempt(int status, Message& message) {
  for (const std::string_view code :
       Split(message.properties(Scope::kAxis2).Text("non.error.http.status.codes"), ',')) {
    if (ParseInteger(Trim(code)) == status) return true;
  }
  return false;
}

// The answer's headers take the place of the request's, but the facts of the file and a reported failure stay.
void TakeHeaders(const HttpResponse& response, Message& message) {
  Properties& headers = message.properties(Scope::kTransport);
  for (const auto& [name, value] : std::vector(headers.entries())) {
    if (!name.starts_with("FILE_") && name != "LAST_MODIFIED" && name != "ERROR_CODE") headers.Remove(name);
  }
  for (const HttpHeader& header : response.headers) {
    if (!EqualsIgnoringCase(header.name, "Idempotency-Key")) headers.SetText(header.name, header.value);
  }
}

class Call {
 public:
  Call(const Element& element, Compiler& compiler)
      : place_(element.place),
        endpoint_(CompileEndpoint(element, compiler)),
        judges_status_(element.name == "callout" || element.IsTrue("blocking")),
        action_(element.Attribute("action")) {
    compiler.waits_for_servers = true;
    if (const Element* source = element.Child("source")) ReadSource(*source, compiler);
    if (const Element* target = element.Child("target")) ReadTarget(*target, compiler);
  }

  bool operator()(Message& message) const {
    ++message.calls;
    if (!action_.empty()) message.properties(Scope::kTransport).SetText("SOAPAction", action_);
    Endpoint& endpoint = endpoint_(message);
    std::optional<Message> other = source_ ? std::optional(OtherRequest(message)) : std::nullopt;
    const HttpResponse response = endpoint.Send(other ? *other : message, message);
    message.properties(Scope::kAxis2).Set("HTTP_SC", {std::to_string(response.status), Property::Type::kNumber});
    // Nothing would look at the status of an answer that is ignored.
    const bool ignored = message.properties().IsTrue("OUT_ONLY");
    if ((judges_status_ || ignored) && response.status >= 400 && !IsExempt(response.status, message)) {
      endpoint.Reject(response, message);
    }
    if (!ignored) Deliver(response, message);
    return true;
  }

 private:
  void ReadSource(const Element& source, Compiler& compiler) {
    compiler.AllowAttributes(source, {"type", "contentType", "xpath", "key"});
    const std::string_view type = compiler.Choice(source, "type", {"body", "envelope", "property", "inline", "custom"});
    const std::string content(Trim(source.Content()));
    source_type_ = source.Attribute("contentType");
    if (source.Find("xpath") != nullptr) {
      source_ = compiler.Compile(source, "xpath");
    } else if (type == "inline") {
      source_ = Expression({content});
    } else if (type == "custom" || type == "property" || source.Find("key") != nullptr) {
      const std::string text =
          type == "custom" ? content : fmt::format("get-property('{}')", source.Attribute("key", content));
      source_.emplace(ConfigNode::Scalar(text, source.place), source, compiler.project(), compiler.problems());
    }
  }

  void ReadTarget(const Element& target, Compiler& compiler) {
    compiler.Allow(target, {"type", "xpath", "key"});
    if (target.Find("xpath") != nullptr) target_ = compiler.Compile(target, "xpath");
    if (compiler.Choice(target, "type", {"body", "property"}) == "property" || target.Find("key") != nullptr) {
      target_property_ = target.Attribute("key", Trim(target.text));
      if (target_property_.empty()) compiler.Refuse(target.place, "the target needs the name of a property");
    }
  }

  Message OtherRequest(Message& message) const {
    Message request = message;
    ReplaceBody(source_->constant() ? *source_->constant() : SelectedPart(*source_, message, place_), request);
    request.properties(Scope::kAxis2)
        .SetText("messageType", source_type_.empty() ? Body::ContentOfType(request.body().type) : source_type_);
    return request;
  }

  void Deliver(const HttpResponse& response, Message& message) const {
    const std::string_view content_type = response.Header("Content-Type").value_or("text/plain");
    if (!target_ && target_property_.empty()) {
      TakeHeaders(response, message);
      return message.SetContent(content_type, response.body);
    }
    Message answer;
    answer.SetContent(content_type, response.body);
    if (target_) return PlaceAt(BodyPart(answer), *target_, Placement::kReplace, message, place_);
    message.properties().Set(target_property_, BodyPart(answer));
  }

  Place place_;
  EndpointOf endpoint_;
  bool judges_status_;
  std::string action_;
  std::optional<Expression> source_;  // Sent in place of the body.
  std::string source_type_;
  std::optional<Expression> target_;
  std::string target_property_;
};

}  // namespace

Mediator CompileCall(const Element& element, Compiler& compiler) {
  compiler.Allow(element, {"blocking", "initAxis2ClientOptions"}, {"endpoint", "source", "target"});
  return Call(element, compiler);
}

Mediator CompileCallout(const Element& element, Compiler& compiler) {
  compiler.Allow(element, {"serviceURL", "endpointKey", "action", "initAxis2ClientOptions"},
                 {"endpoint", "source", "target"});
  return Call(element, compiler);
}

Mediator CompileCallTo(const Element& holder, Compiler& compiler) {
  return [call = Call(holder, compiler)](Message& message) {
    message.properties().SetText("OUT_ONLY", "true");
    return call(message);
  };
}

}  // namespace millrace::wso2
