#include "storage/s3/xml.h"

#include <libxml/parser.h>

#include <memory>
#include <mutex>

#include "base/text.h"

namespace millrace {
namespace {

// libxml2 refuses a document that is nested more than 256 deep, which bounds the recursion.
S3Element Convert(const xmlNode& node) {
  S3Element element{.name = reinterpret_cast<const char*>(node.name)};
  for (const xmlNode* child = node.children; child != nullptr; child = child->next) {
    if (child->type == XML_ELEMENT_NODE) element.children.push_back(Convert(*child));
    if (child->type == XML_TEXT_NODE) element.text += reinterpret_cast<const char*>(child->content);
  }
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
  static std::once_flag started;
  std::call_once(started, xmlInitParser);
  xml = Trim(xml);  // A slow copy keeps its connection alive with spaces, which may come before the declaration.
  constexpr int kOptions = XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_NOERROR | XML_PARSE_NOWARNING;
  const std::unique_ptr<xmlDoc, decltype(&xmlFreeDoc)> document(
      xmlReadMemory(xml.data(), static_cast<int>(xml.size()), nullptr, nullptr, kOptions), &xmlFreeDoc);
  const xmlNode* root = document ? xmlDocGetRootElement(document.get()) : nullptr;
  return root != nullptr ? Convert(*root) : S3Element{};
}

}  // namespace millrace
