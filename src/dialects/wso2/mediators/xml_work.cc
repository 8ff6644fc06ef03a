#include "dialects/wso2/mediators/xml_work.h"

namespace millrace::wso2 {

XmlSandbox::Documents ResourcesOf(const Element& element, Compiler& compiler) {
  XmlSandbox::Documents documents;
  for (const Element& child : element.children) {
    if (child.name != "resource") continue;
    compiler.Allow(child, {"location", "key"});
    documents[compiler.Required(child, "location").text] = compiler.Resource(compiler.Required(child, "key"));
  }
  return documents;
}

XmlNode* SourceElement(const std::optional<Expression>& source, Message& message, const Place& place) {
  if (source && !source->xpath()) RaiseFault(place, "the source of XML must be an XPath");
  const std::vector<XmlNode*> nodes = source ? source->xpath()->Select(message) : ChildElements(message.SoapBody());
  if (nodes.empty() || !IsElement(nodes[0])) {
    RaiseFault(place, source ? "the source is no element" : "the body is empty");
  }
  return nodes[0];
}

}  // namespace millrace::wso2
