#include "xml/document.h"

#include <fmt/core.h>
#include <libxml/SAX2.h>
#include <libxml/chvalid.h>
#include <libxml/parser.h>
#include <libxml/parserInternals.h>
#include <libxslt/xsltutils.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace millrace {
namespace {

thread_local XmlSandbox* current_sandbox = nullptr;

// Stops the parser that `context` is, with an error like one of its own.
void Refuse(void* context, std::string message) {
  message += '\n';
  xmlError error{.message = message.data(), .level = XML_ERR_FATAL, .line = xmlSAX2GetLineNumber(context)};
  xmlStructuredError(nullptr, &error);
  xmlStopParser(static_cast<xmlParserCtxt*>(context));
}

// XML_PARSE_HUGE lets a text be over 10 MB, but also lifts the limits on entities and on depth. These take their place.
void SetLimits(xmlSAXHandler& handler) {
  static constexpr const char* kNoEntities = "entity declarations are not allowed";
  handler.entityDecl = [](void* context, const xmlChar* name, int type, const xmlChar* public_id,
                          const xmlChar* system_id, xmlChar* content) {
    constexpr size_t kLongest = 4096;
    const bool is_parameter = type == XML_INTERNAL_PARAMETER_ENTITY || type == XML_EXTERNAL_PARAMETER_ENTITY;
    const bool can_swell = XmlView(content).size() > kLongest || XmlView(content).find('%') != std::string_view::npos;
    if (!is_parameter || can_swell) return Refuse(context, kNoEntities);
    xmlSAX2EntityDecl(context, name, type, public_id, system_id, content);
  };
  handler.unparsedEntityDecl = [](void* context, auto... /*parts*/) { Refuse(context, kNoEntities); };
  handler.startElementNs = [](void* context, auto... parts) {
    constexpr int kDeepest = 256;  // Below the root. Whatever walks a tree may recurse.
    if (static_cast<xmlParserCtxt*>(context)->nodeNr <= kDeepest) return xmlSAX2StartElementNs(context, parts...);
    Refuse(context, fmt::format("elements are nested over {} deep", kDeepest));
  };
}

void DropIndentation(XmlNode* element) {
  const std::vector<XmlNode*> elements = ChildElements(element);
  if (elements.empty()) return;
  std::vector<XmlNode*> blanks;
  for (XmlNode* child = element->children; child != nullptr; child = child->next) {
    if (xmlIsBlankNode(child) != 0) blanks.push_back(child);
  }
  RemoveNodes(blanks);
  for (XmlNode* child : elements) DropIndentation(child);
}

std::string Written(const XmlDocument& document, bool indent) {
  // With no encoding, all but ASCII in an attribute would be written as references.
  if (document->encoding == nullptr) document->encoding = xmlStrdup(XmlChars("UTF-8"));
  const XmlOwned<xmlBuffer> buffer(xmlBufferCreate(), xmlBufferFree);
  xmlBufferSetAllocationScheme(buffer.get(), XML_BUFFER_ALLOC_DOUBLEIT);
  xmlNodeDump(buffer.get(), document.get(), RootOf(document), /*level=*/0, indent ? 1 : 0);
  return std::string(XmlView(xmlBufferContent(buffer.get())));
}

bool InheritsDefaultNamespace(XmlNode* parent) {
  const xmlNs* inherited = xmlSearchNs(parent->doc, parent, nullptr);
  return inherited != nullptr && !XmlView(inherited->href).empty();
}

// Copies of the nodes in `xml`, ready to become children of `parent`.
std::vector<XmlNode*> Import(XmlNode* parent, std::string_view xml) {
  const XmlDocument wrapped = ParseXmlContent(xml);
  std::vector<XmlNode*> copies;
  for (XmlNode* node = RootOf(wrapped)->children; node != nullptr; node = node->next) {
    XmlNode* copy = copies.emplace_back(xmlDocCopyNode(node, parent->doc, 1));
    if (IsElement(copy) && copy->ns == nullptr && InheritsDefaultNamespace(parent)) {
      xmlNewNs(copy, XmlChars(""), nullptr);
    }
  }
  return copies;
}

}  // namespace

struct XmlSandbox::Hooks {
  static void Install() {
    static const bool once = [] {
      xmlInitParser();
      xmlSetExternalEntityLoader(Load);
      xsltSetGenericErrorFunc(nullptr, Print);
      return true;
    }();
    static_cast<void>(once);
    // libxml2 keeps these two for each thread.
    xmlSetGenericErrorFunc(nullptr, Print);
    xmlSetStructuredErrorFunc(nullptr, Report);
  }

  static void Note(std::string_view text) {
    constexpr size_t kEnough = 4096;
    if (current_sandbox != nullptr && current_sandbox->errors_.size() < kEnough) current_sandbox->errors_ += text;
  }

  static void Print(void* /*context*/, const char* format, ...) {
    std::array<char, 512> text{};
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text.data(), text.size(), format, arguments);
    va_end(arguments);
    Note(text.data());
  }

  static void Report(void* /*context*/, xmlError* error) {
    if (current_sandbox == nullptr || error->level < XML_ERR_ERROR || error->message == nullptr) return;
    if (current_sandbox->errors_.empty()) {
      current_sandbox->line_ = std::max(error->line, 1);
      current_sandbox->column_ = std::max(error->int2, 1);
    }
    Note(error->message);
  }

  static xmlParserInput* Load(const char* location, const char* /*id*/, xmlParserCtxt* parser) {
    if (location == nullptr || current_sandbox == nullptr) return nullptr;
    const Documents* documents = current_sandbox->documents_;
    if (documents == nullptr || !documents->contains(location)) {
      Note(fmt::format("{} is not loaded unless a <resource> gives its key\n", Quoted(location)));
      return nullptr;
    }
    return xmlNewStringInputStream(parser, XmlChars(documents->at(location).c_str()));
  }
};

XmlSandbox::XmlSandbox(const Documents* documents)
    : outer_(std::exchange(current_sandbox, this)), documents_(documents) {
  Hooks::Install();
}

XmlSandbox::~XmlSandbox() { current_sandbox = outer_; }

std::string XmlSandbox::first_error() const { return errors_.substr(0, errors_.find('\n')); }

std::string XmlSandbox::all_errors() const { return std::string(Trim(errors_)); }

XmlDocument TryParseXml(std::string_view text, XmlSandbox& sandbox, const char* charset) {
  const XmlOwned<xmlParserCtxt> parser(xmlNewParserCtxt(), xmlFreeParserCtxt);
  SetLimits(*parser->sax);
  const int options =
      XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_HUGE | (charset != nullptr ? XML_PARSE_IGNORE_ENC : 0);
  XmlDocument document(
      xmlCtxtReadMemory(parser.get(), text.data(), static_cast<int>(text.size()), nullptr, charset, options),
      xmlFreeDoc);
  if (text.empty()) xmlGenericError(nullptr, "there is no text\n");
  // An undeclared prefix is an error that libxml2 reports, and then lets pass.
  if (!sandbox.first_error().empty()) document.reset();
  return document;
}

XmlDocument ParseXml(std::string_view text, const char* charset) {
  XmlSandbox sandbox;
  XmlDocument document = TryParseXml(text, sandbox, charset);
  if (document) return document;
  throw Error(Fault::kBadRecord, fmt::format("bad XML on line {}: {}", sandbox.line(), sandbox.first_error()));
}

XmlDocument ParseXmlContent(std::string_view xml) { return ParseXml(fmt::format("<nodes>{}</nodes>", xml)); }

bool IsXml(std::string_view text) {
  text = Trim(text);
  if (!text.starts_with('<') || !text.ends_with('>')) return false;
  XmlSandbox sandbox;
  return TryParseXml(text, sandbox) != nullptr;
}

bool IsXmlName(const std::string& name) {
  return name.find('\0') == std::string::npos && xmlValidateNCName(XmlChars(name.c_str()), /*space=*/0) == 0;
}

std::string_view WithoutDeclaration(std::string_view xml) {
  xml = Trim(xml);
  const size_t end = xml.starts_with("<?xml") ? xml.find("?>") : std::string_view::npos;
  return end == std::string_view::npos ? xml : Trim(xml.substr(end + 2));
}

XmlNode* RootOf(const XmlDocument& document) { return xmlDocGetRootElement(document.get()); }

bool IsElement(const XmlNode* node) { return node != nullptr && node->type == XML_ELEMENT_NODE; }

std::vector<XmlNode*> ChildElements(const XmlNode* parent) {
  std::vector<XmlNode*> elements;
  for (XmlNode* child = parent->children; child != nullptr; child = child->next) {
    if (IsElement(child)) elements.push_back(child);
  }
  return elements;
}

std::vector<const XmlNode*> AttributesOf(const XmlNode* element) {
  std::vector<const XmlNode*> attributes;
  for (const xmlAttr* attribute = element->properties; attribute != nullptr; attribute = attribute->next) {
    attributes.push_back(reinterpret_cast<const XmlNode*>(attribute));  // The two begin with the same fields.
  }
  return attributes;
}

std::string_view LocalName(const XmlNode* node) { return XmlView(node->name); }

std::string_view NamespaceOf(const XmlNode* node) { return node->ns == nullptr ? "" : XmlView(node->ns->href); }

std::string TextOf(const XmlNode* node) {
  if (!IsElement(node)) return TakeXmlString(xmlNodeGetContent(node));
  std::string text;
  for (const XmlNode* child = node->children; child != nullptr; child = child->next) {
    if (child->type == XML_TEXT_NODE || child->type == XML_CDATA_SECTION_NODE) text += XmlView(child->content);
  }
  return text;
}

std::string ToXml(const XmlNode* node) {
  if (!IsElement(node)) return EscapeXml(TextOf(node));
  // Copying into a document of its own gives the element the declarations that it inherited.
  const XmlDocument alone(xmlNewDoc(XmlChars("1.0")), xmlFreeDoc);
  xmlDocSetRootElement(alone.get(), xmlDocCopyNode(const_cast<XmlNode*>(node), alone.get(), 1));
  XmlNode* root = RootOf(alone);
  if (root->nsDef != nullptr && root->nsDef->prefix == nullptr && XmlView(root->nsDef->href).empty()) {
    xmlFreeNs(std::exchange(root->nsDef, root->nsDef->next));  // xmlns="" says nothing here.
  }
  return Written(alone, /*indent=*/false);
}

std::string ToXml(const std::vector<XmlNode*>& nodes) {
  std::string xml;
  for (const XmlNode* node : nodes) xml += ToXml(node);
  return xml;
}

std::string Unindented(std::string_view xml) {
  const XmlDocument document = ParseXml(xml);
  DropIndentation(RootOf(document));
  return ToXml(RootOf(document));
}

std::optional<std::string> IndentedXml(std::string_view text) {
  if (!IsXml(text)) return std::nullopt;
  return Written(ParseXml(Unindented(text)), /*indent=*/true);
}

std::string EscapeXml(std::string_view text) {
  std::string escaped;
  escaped.reserve(text.size());
  for (const char byte : text) {
    switch (byte) {
      case '&':
        escaped += "&amp;";
        break;
      case '<':
        escaped += "&lt;";
        break;
      case '>':
        escaped += "&gt;";
        break;
      case '"':
        escaped += "&quot;";
        break;
      case '\r':
        escaped += "&#13;";
        break;
      default:
        escaped += byte;
    }
  }
  return escaped;
}

void CheckXmlText(std::string_view text) {
  const auto* found = std::ranges::find_if(text, [](unsigned char byte) { return !xmlIsChar_ch(byte); });
  if (found == text.end()) return;
  throw Error(Fault::kBadRecord,
              fmt::format("XML cannot hold the control character U+{:04X} in {}", int{*found}, Quoted(text)),
              "remove it first, or encode the text as base64");
}

void AppendXml(XmlNode* parent, std::string_view xml) {
  for (XmlNode* node : Import(parent, xml)) xmlAddChild(parent, node);
}

void InsertXmlAfter(XmlNode* sibling, std::string_view xml) {
  for (XmlNode* node : Import(sibling->parent, xml)) sibling = xmlAddNextSibling(sibling, node);
}

void SetText(XmlNode* node, std::string_view text) {
  CheckXmlText(text);
  // For elements and attributes, libxml2 reads references in the new content.
  const bool markup = IsElement(node) || node->type == XML_ATTRIBUTE_NODE;
  xmlNodeSetContent(node, XmlChars((markup ? EscapeXml(text) : std::string(text)).c_str()));
}

void RemoveNodes(const std::vector<XmlNode*>& nodes) {
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    xmlUnlinkNode(*node);
    xmlFreeNode(*node);
  }
}

const unsigned char* WholeXmlChars(const std::string& text) {
  if (text.find('\0') != std::string::npos) CheckXmlText(text);
  return XmlChars(text.c_str());
}

std::string TakeXmlString(unsigned char* text) {
  std::string copy(XmlView(text));
  xmlFree(text);
  return copy;
}

}  // namespace millrace
