#include "dialects/wso2/mediators/log.h"

#include "base/text.h"
#include "dialects/wso2/mediators/catalog.h"

namespace millrace::wso2 {
namespace {

class LogMediator {
 public:
  LogMediator(const Element& element, Compiler& compiler)
      : detail_(compiler.Choice(element, "level", {"simple", "custom", "headers", "full"})),
        level_(
            LogLevelNamed(compiler.Choice(element, "category", {"INFO", "TRACE", "DEBUG", "WARN", "ERROR", "FATAL"}))),
        separator_(element.Attribute("separator", ", ")) {
    compiler.Allow(element, {"level", "category", "separator"}, {"property"});
    for (const Element& child : element.children) {
      if (child.name != "property") continue;
      compiler.Allow(child, {"name", "value", "expression"});
      properties_.emplace_back(compiler.Required(child, "name").text, compiler.ValueOrExpression(child));
    }
  }

  bool operator()(Message& message) const {
    std::vector<std::string> parts;
    if (detail_ == "simple" || detail_ == "full") {
      parts = {"To: " + message.to, "MessageID: " + message.Id(), "Direction: request"};
    } else if (detail_ == "headers") {
      for (const XmlNode* header : ChildElements(message.SoapHeader())) {
        parts.push_back(fmt::format("{} : {}", LocalName(header), TextOf(header)));
      }
    }
    for (const auto& [name, value] : properties_) {
      parts.push_back(fmt::format("{} = {}", name, value.Text(message, "null")));
    }
    if (detail_ == "full") {
      const Body& body = message.body();
      parts.push_back(body.type == Body::Type::kJson ? "Payload: " + body.text : "Envelope: " + message.EnvelopeXml());
    }
    Log(level_, Join({parts.begin(), parts.end()}, separator_));
    return true;
  }

 private:
  std::string_view detail_;
  LogLevel level_;
  std::string separator_;
  std::vector<std::pair<std::string, Expression>> properties_;
};

}  // namespace

LogLevel LogLevelNamed(std::string_view category) {
  const std::string name = AsciiLower(category);
  if (name == "trace" || name == "debug") return LogLevel::kDebug;
  if (name == "error" || name == "fatal") return LogLevel::kError;
  return name == "warn" ? LogLevel::kWarning : LogLevel::kInfo;
}

Mediator CompileLog(const Element& element, Compiler& compiler) { return LogMediator(element, compiler); }

}  // namespace millrace::wso2
