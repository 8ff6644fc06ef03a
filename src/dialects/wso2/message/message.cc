#include "dialects/wso2/message/message.h"

#include <fmt/core.h>
#include <libxml/tree.h>

#include "base/bytes.h"
#include "base/checksum.h"
#include "base/error.h"
#include "base/text.h"
#include "data/json.h"
#include "dialects/wso2/message/charset.h"
#include "dialects/wso2/message/json_xml.h"

namespace millrace::wso2 {
namespace {

constexpr std::string_view kPayloadNamespace = "http://ws.apache.org/commons/ns/payload";

bool IsSoap(const XmlNode* element, std::string_view name) {
  return LocalName(element) == name &&
         (NamespaceOf(element) == kSoap11Namespace || NamespaceOf(element) == kSoap12Namespace);
}

XmlNode* SoapPart(const XmlNode* envelope, std::string_view name) {
  for (XmlNode* child : ChildElements(envelope)) {
    if (IsSoap(child, name)) return child;
  }
  return nullptr;
}

std::string BodyXml(const Body& body) {
  switch (body.type) {
    case Body::Type::kJson:
      return JsonAsXml(Value::Parse(body.text));
    case Body::Type::kText:
      return fmt::format(R"(<text xmlns="{}">{}</text>)", kPayloadNamespace, EscapeXml(body.text));
    case Body::Type::kBinary:
      return fmt::format(R"(<binary xmlns="{}">{}</binary>)", kPayloadNamespace, Base64(body.text));
    default:
      return body.text;
  }
}

Body BodyOfElements(const std::vector<XmlNode*>& elements, Body::Type before) {
  if (elements.empty()) return {};
  if (elements.size() == 1 && before == Body::Type::kJson && StandsForJson(elements[0])) {
    return {Body::Type::kJson, XmlAsJson(elements).ToJson()};
  }
  if (elements.size() == 1 && NamespaceOf(elements[0]) == kPayloadNamespace) {
    if (LocalName(elements[0]) == "text") return {Body::Type::kText, TextOf(elements[0])};
    if (auto bytes = FromBase64(TextOf(elements[0]))) return {Body::Type::kBinary, std::move(*bytes)};
  }
  return {Body::Type::kXml, ToXml(elements)};
}

}  // namespace

std::optional<Body::Type> Body::TypeOfContent(std::string_view content_type) {
  const std::string media = AsciiLower(Trim(content_type.substr(0, content_type.find(';'))));
  if (media.empty()) return std::nullopt;
  if (media.ends_with("/json") || media.ends_with("+json")) return Type::kJson;
  if (media.ends_with("/xml") || media.ends_with("+xml")) return Type::kXml;
  return media.starts_with("text/") ? Type::kText : Type::kBinary;
}

std::string_view Body::ContentOfType(Type type) {
  constexpr std::array kTypes{"", "application/json", "application/xml", "text/plain", "application/octet-stream"};
  return kTypes[static_cast<size_t>(type)];
}

Message::Trees& Message::Trees::operator=(const Trees& other) {
  if (this != &other) Clear();
  return *this;
}

void Message::Trees::Clear() {
  envelope.reset();
  json.reset();
  arena.Reset();
}

void Message::SetBody(Body::Type type, std::string_view text) {
  body_.type = type;
  body_.text = text;
  trees_.Clear();
}

void Message::SetPayload(Body::Type type, std::string_view text) {
  SetBody(type, text);
  properties(Scope::kAxis2).SetText("messageType", Body::ContentOfType(type));
}

void Message::SetContent(std::string_view content_type, std::string_view bytes) {
  const Body::Type type =
      bytes.empty() ? Body::Type::kEmpty : Body::TypeOfContent(content_type).value_or(Body::Type::kText);
  const std::string charset = CharsetOf(content_type);
  if (type == Body::Type::kXml) {
    const XmlDocument document = charset.empty() ? ParseXml(bytes, nullptr) : ParseXml(DecodeText(bytes, charset));
    SetBody(type, "");
    SetDocument(RootOf(document));
  } else if (type == Body::Type::kBinary) {
    SetBody(type, bytes);
  } else {
    const std::string text = DecodeText(bytes, charset);
    if (type == Body::Type::kJson) ParseJson(text, arena());
    SetBody(type, text);
  }
  // The text is UTF-8 now.
  properties(Scope::kAxis2).SetText("messageType", Trim(content_type.substr(0, content_type.find(';'))));
}

void Message::SetDocument(const XmlNode* root) {
  if (IsSoap(root, "Envelope")) return TakeEnvelope(root);
  body_ = BodyOfElements({const_cast<XmlNode*>(root)}, body_.type);
  trees_.Clear();
}

Cell Message::Json() {
  if (!trees_.json) {
    trees_.json = body_.type == Body::Type::kJson  ? ParseJson(body_.text, arena())
                  : body_.type == Body::Type::kXml ? XmlAsJson(ChildElements(SoapBody())).ToCell(arena())
                                                   : Cell::Absent();
  }
  return *trees_.json;
}

std::string Message::EnvelopeXml(std::string_view soap_namespace) const {
  const std::string header =
      soap_headers_.empty() ? "" : fmt::format("<soapenv:Header>{}</soapenv:Header>", soap_headers_);
  return fmt::format(R"(<soapenv:Envelope xmlns:soapenv="{}">{}<soapenv:Body>{}</soapenv:Body></soapenv:Envelope>)",
                     soap_namespace, header, BodyXml(body_));
}

XmlNode* Message::Envelope() {
  if (!trees_.envelope) trees_.envelope = ParseXml(EnvelopeXml());
  return RootOf(trees_.envelope);
}

XmlNode* Message::SoapBody() { return SoapPart(Envelope(), "Body"); }

XmlNode* Message::SoapHeader() {
  if (XmlNode* header = SoapPart(Envelope(), "Header")) return header;
  return xmlAddPrevSibling(SoapBody(), xmlNewDocNode(Envelope()->doc, Envelope()->ns, XmlChars("Header"), nullptr));
}

void Message::TakeEdits() { TakeEnvelope(Envelope()); }

void Message::TakeEnvelope(const XmlNode* envelope) {
  const XmlNode* header = SoapPart(envelope, "Header");
  const XmlNode* body = SoapPart(envelope, "Body");
  soap_headers_ = header == nullptr ? "" : ToXml(ChildElements(header));
  Body edited = body == nullptr ? Body() : BodyOfElements(ChildElements(body), body_.type);
  // JSON does not come back from XML with the same types, so it is left alone unless it was what changed.
  const bool same_json = body_.type == Body::Type::kJson && edited.type == Body::Type::kJson &&
                         edited.text == XmlAsJson({RootOf(ParseXml(BodyXml(body_)))}).ToJson();
  if (!same_json) body_ = std::move(edited);
  trees_.Clear();
}

Body Message::BodyAs(std::string_view content_type) {
  const std::optional<Body::Type> wanted = Body::TypeOfContent(content_type);
  if (body_.type == Body::Type::kXml && wanted == Body::Type::kJson) return {*wanted, Value::FromCell(Json()).ToJson()};
  if (body_.type != Body::Type::kJson || wanted != Body::Type::kXml) return body_;
  const Value json = Value::FromCell(Json());
  const bool has_root = json.members().size() == 1 && json.members()[0].value.type() != Value::Type::kArray;
  Body xml{*wanted, has_root ? JsonAsXmlContent(json) : JsonAsXml(json)};
  CheckXmlText(xml.text);
  return xml;
}

uint64_t Message::fingerprint() const { return Checksum(Hex(identity_[1]), Checksum(Hex(identity_[0]))); }

std::string Message::Id() const {
  const std::string digits = Hex(fingerprint()) + Hex(identity_[0]);
  return fmt::format("urn:uuid:{}-{}-{}-{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(12, 4),
                     digits.substr(16, 4), digits.substr(20));
}

}  // namespace millrace::wso2
