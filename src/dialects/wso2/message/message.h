#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "data/cell.h"
#include "dialects/wso2/message/property.h"
#include "xml/document.h"

namespace millrace::wso2 {

inline constexpr std::string_view kSoap11Namespace = "http://schemas.xmlsoap.org/soap/envelope/";
inline constexpr std::string_view kSoap12Namespace = "http://www.w3.org/2003/05/soap-envelope";

struct Body {
  enum class Type { kEmpty, kJson, kXml, kText, kBinary };

  Type type = Type::kEmpty;
  std::string text;  // XML is the elements inside a SOAP body, usually one.

  // What a Content-Type says that a body is. Nothing for an empty one.
  static std::optional<Type> TypeOfContent(std::string_view content_type);
  static std::string_view ContentOfType(Type type);
};

class Message;

// Returns false to stop the flow, and throws Fault::kBadRecord to raise a fault. Each worker has its own.
using Mediator = std::function<bool(Message& message)>;

// What a sequence works on. The body is held as text; a tree is made only when something asks, and kept until the body
// changes. Whatever parses the body throws Fault::kBadRecord if it is malformed.
class Message {
 public:
  Properties& properties(Scope scope = Scope::kDefault) { return scopes_[static_cast<size_t>(scope)]; }

  const Body& body() const { return body_; }
  void SetBody(Body::Type type, std::string_view text);

  // The same, and says so in `messageType`, which decides how the body is sent.
  void SetPayload(Body::Type type, std::string_view text);

  // Takes bytes from a file or a server, decoded and checked as their Content-Type says.
  void SetContent(std::string_view content_type, std::string_view bytes);

  // Takes a whole document as the body, or as the body and the headers if it is a SOAP envelope.
  void SetDocument(const XmlNode* root);

  // The body as JSON, converted if it is XML; absent if it is neither. It and `arena` last until the body changes.
  Cell Json();
  Arena& arena() { return trees_.arena; }

  // The message as a SOAP envelope, and the Body element of that. After editing the tree, call TakeEdits.
  XmlNode* Envelope();
  XmlNode* SoapBody();
  void TakeEdits();
  std::string EnvelopeXml(std::string_view soap_namespace = kSoap11Namespace) const;

  // The SOAP Header element, which is made if need be.
  XmlNode* SoapHeader();

  // The body, converted between JSON and XML if `content_type` asks for the other. Throws if it cannot be.
  Body BodyAs(std::string_view content_type);

  // Gives the message an identity that is the same after a crash.
  void Identify(uint64_t parent, uint64_t number) { identity_ = {parent, number}; }
  uint64_t fingerprint() const;
  std::string Id() const;

  std::string to;      // The address for a call that names no endpoint.
  uint64_t calls = 0;  // Made so far.

  std::vector<const Mediator*> handlers;  // Of the sequences that it is in, the innermost last.
  std::optional<std::string> failure;     // The first fault, whether or not it was handled.
  bool met_outage = false;                // A call failed because its server was down.

 private:
  // A copy of a message makes its own.
  struct Trees {
    Trees() = default;
    Trees(const Trees& /*other*/) {}
    Trees& operator=(const Trees& other);
    void Clear();

    XmlDocument envelope{nullptr, nullptr};
    std::optional<Cell> json;
    Arena arena;
  };

  void TakeEnvelope(const XmlNode* envelope);

  std::array<Properties, 4> scopes_{Properties(), Properties(/*ignore_case=*/true), Properties(), Properties()};
  Body body_;
  std::string soap_headers_;
  std::array<uint64_t, 2> identity_{};
  Trees trees_;
};

}  // namespace millrace::wso2
