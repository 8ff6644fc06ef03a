#include "storage/s3/xml.h"

#include "base/text.h"
#include "xml/document.h"

namespace millrace {
namespace {

S3Element Convert(const XmlNode* node) {
  S3Element element{.name = std::string(LocalName(node)), .text = TextOf(node)};
  for (const XmlNode* child : ChildElements(node)) element.children.push_back(Convert(child));
  return element;
}

}  // namespace

std::string S3Element::operator[](std::string_view child) const {
  for (const S3Element& element : children) {
    if (element.name == child) return element.text;
  }
  return {};
}

S3Element ParseS3Reply(std::string_view xml) {
  xml = Trim(xml);  // A slow copy keeps its connection alive with spaces, which may come before the declaration.
  XmlSandbox sandbox;
  const XmlDocument document = TryParseXml(xml, sandbox, /*charset=*/nullptr);
  return document ? Convert(RootOf(document)) : S3Element{};
}

}  // namespace millrace
