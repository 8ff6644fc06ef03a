#pragma once

// The one way into libxml2. Nothing parsed through it can reach a file or the network.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct _xmlDoc;
struct _xmlNode;

namespace millrace {

// Something of libxml2's or libxslt's, with the function that frees it.
template <typename T>
using XmlOwned = std::unique_ptr<T, void (*)(T*)>;

using XmlNode = _xmlNode;
using XmlDocument = XmlOwned<_xmlDoc>;

// While one lives, libxml2 and libxslt report to it on this thread, and can load only the documents that it lists.
class XmlSandbox {
 public:
  using Documents = std::map<std::string, std::string>;  // By the location that imports them.

  explicit XmlSandbox(const Documents* documents = nullptr);
  XmlSandbox(const XmlSandbox&) = delete;
  XmlSandbox& operator=(const XmlSandbox&) = delete;
  ~XmlSandbox();

  std::string first_error() const;
  std::string all_errors() const;  // A line each.

  // Of the first error.
  int line() const { return line_; }
  int column() const { return column_; }

 private:
  struct Hooks;

  XmlSandbox* outer_;
  const Documents* documents_;
  std::string errors_;
  int line_ = 1;
  int column_ = 1;
};

// Empty if `text` is not well-formed, declares entities or is nested over 256 deep; the sandbox has the reason. With no
// `charset`, the document says what it is in.
XmlDocument TryParseXml(std::string_view text, XmlSandbox& sandbox, const char* charset = "UTF-8");

// The same, but throws Fault::kBadRecord.
XmlDocument ParseXml(std::string_view text, const char* charset = "UTF-8");

// Any run of elements and text, as the children of a root that only holds them. Throws likewise.
XmlDocument ParseXmlContent(std::string_view xml);

bool IsXml(std::string_view text);
bool IsXmlName(const std::string& name);  // Without a prefix.

// Without the <?xml ...?> that may start it, so that it can go inside an element.
std::string_view WithoutDeclaration(std::string_view xml);

XmlNode* RootOf(const XmlDocument& document);
bool IsElement(const XmlNode* node);
std::vector<XmlNode*> ChildElements(const XmlNode* parent);
std::vector<const XmlNode*> AttributesOf(const XmlNode* element);
std::string_view LocalName(const XmlNode* node);
std::string_view NamespaceOf(const XmlNode* node);

// An element's own text, without that of the elements in it; the value of any other node.
std::string TextOf(const XmlNode* node);

// Elements, each declaring the namespaces that it uses. Other nodes give their escaped text.
std::string ToXml(const XmlNode* node);
std::string ToXml(const std::vector<XmlNode*>& nodes);

// One element, without the white space that only indents it.
std::string Unindented(std::string_view xml);

// One element, with each of those inside it on a line of its own. Nothing if `text` is not XML.
std::optional<std::string> IndentedXml(std::string_view text);

// For text, or for an attribute in double quotes.
std::string EscapeXml(std::string_view text);

// Throws Fault::kBadRecord if the text has a control character that XML has no way to spell.
void CheckXmlText(std::string_view text);

// Edits. `xml` is any run of elements and text, and is parsed apart from its new surroundings.
void AppendXml(XmlNode* parent, std::string_view xml);
void InsertXmlAfter(XmlNode* sibling, std::string_view xml);
void SetText(XmlNode* node, std::string_view text);  // Of an element, an attribute or a text. Checks it.

// Removes nodes that are in document order, of which one may hold another.
void RemoveNodes(const std::vector<XmlNode*>& nodes);

// libxml2's strings are of unsigned characters.
inline const unsigned char* XmlChars(const char* text) { return reinterpret_cast<const unsigned char*>(text); }
inline std::string_view XmlView(const unsigned char* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

// XmlChars, for a text from a record. Throws Fault::kBadRecord if it has a NUL, at which libxml2 would cut it off.
const unsigned char* WholeXmlChars(const std::string& text);

// Frees a string that libxml2 has allocated, and returns its text.
std::string TakeXmlString(unsigned char* text);

}  // namespace millrace
