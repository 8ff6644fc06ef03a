#include "format/xml/prolog.h"

#include <fmt/core.h>
#include <libxml/entities.h>
#include <libxml/parser.h>

#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "format/charset.h"
#include "format/xml/scanner.h"
#include "xml/document.h"

namespace millrace {
namespace {

using namespace std::string_view_literals;

std::string Decoded(std::string_view bytes, const std::string& charset) {
  Buffer text;
  Buffer widths;
  Transcoder(charset).Decode(bytes, true, text, widths);
  return std::string(text.view());
}

// Empty if there is no declaration, or it names no encoding.
std::string EncodingIn(std::string_view text) {
  constexpr std::string_view kOpener = "<?xml ";
  text = Trim(text);
  if (!text.starts_with("<?xml") || text.size() < kOpener.size() || !IsXmlSpace(text[kOpener.size() - 1])) return "";
  std::string_view body = text.substr(0, text.find("?>")).substr(kOpener.size());
  for (XmlAttribute attribute; TakeXmlAttribute(body, attribute);) {
    if (attribute.name == "encoding") return std::string(attribute.value);
  }
  return "";
}

std::string StringOf(const xmlChar* text) { return std::string(XmlView(text)); }

}  // namespace

std::string DeclaredXmlCharset(std::string_view head) {
  constexpr std::pair<std::string_view, const char*> kWide[] = {
      {"<\0\0\0"sv, "UTF-32LE"}, {"\0\0\0<"sv, "UTF-32BE"}, {"<\0"sv, "UTF-16LE"}, {"\0<"sv, "UTF-16BE"}};
  for (const auto& [start, charset] : kWide) {
    if (head.starts_with(start)) return charset;
  }
  const bool is_ebcdic = head.starts_with("\x4C\x6F\xA7\x94");
  std::string declared = EncodingIn(is_ebcdic ? Decoded(head, "IBM037") : std::string(head));
  // These bytes are not that. Programs declare the charset of the string that they built, and then save it as UTF-8.
  const std::string lower = AsciiLower(declared);
  if (lower.starts_with("utf-16") || lower.starts_with("utf-32") || lower == "unicode") return "";
  if (declared.empty() || IsKnownCharset(declared)) return declared;
  throw Error(Fault::kBadFile, fmt::format("it declares the unknown charset {}", Quoted(declared)),
              "set charset to the one that it was saved in");
}

XmlDoctype::XmlDoctype(std::string_view text) {
  if (text.empty()) return;
  // libxml2 asks for no other file unless it is told to load DTDs, to validate or to substitute entities.
  const XmlSandbox sandbox;
  const std::string xml = std::string(text) + "<x/>";
  const XmlDocument document(xmlReadMemory(xml.data(), static_cast<int>(xml.size()), nullptr, "UTF-8", XML_PARSE_NONET),
                             xmlFreeDoc);
  if (!document || document->intSubset == nullptr) {
    throw Error(Fault::kBadFile, "the DOCTYPE is not valid: " + Printable(sandbox.first_error()));
  }
  for (const xmlNode* node = document->intSubset->children; node != nullptr; node = node->next) {
    if (node->type == XML_ENTITY_DECL) {
      const auto* entity = reinterpret_cast<const xmlEntity*>(node);
      if (entity->etype == XML_INTERNAL_PARAMETER_ENTITY || entity->etype == XML_EXTERNAL_PARAMETER_ENTITY) continue;
      entities_.emplace(StringOf(entity->name),
                        Replacement{StringOf(entity->content), entity->etype != XML_INTERNAL_GENERAL_ENTITY});
    } else if (node->type == XML_ATTRIBUTE_DECL) {
      const auto* attribute = reinterpret_cast<const xmlAttribute*>(node);
      if (attribute->defaultValue == nullptr) continue;
      const std::string prefix = attribute->prefix != nullptr ? StringOf(attribute->prefix) + ":" : "";
      defaults_[StringOf(attribute->elem)].push_back(
          {prefix + StringOf(attribute->name), StringOf(attribute->defaultValue)});
    }
  }
}

std::string_view XmlDoctype::Entity(std::string_view name) const {
  const auto found = entities_.find(name);
  if (found == entities_.end()) {
    throw Error(Fault::kBadFile, fmt::format("the entity {} is not declared in the file", Quoted(name)),
                "write the character itself, or its number as in &#160;");
  }
  if (found->second.is_external) {
    throw Error(Fault::kBadFile, fmt::format("the entity {} is external, and those are never read", Quoted(name)),
                "put its content in the file");
  }
  return found->second.text;
}

const std::vector<XmlDoctype::Default>* XmlDoctype::DefaultsOf(std::string_view element) const {
  const auto found = defaults_.find(element);
  return found != defaults_.end() ? &found->second : nullptr;
}

}  // namespace millrace
