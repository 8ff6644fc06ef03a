#include <libxml/xpath.h>
#include <libxml/xpathInternals.h>

#include <map>

#include "base/error.h"
#include "dialects/camel/language/queries.h"
#include "dialects/camel/message/exception.h"

namespace millrace::camel {
namespace {

using Namespaces = std::map<std::string, std::string>;
using Result = XmlOwned<xmlXPathObject>;
using Type = Object::Type;

constexpr const char* kInNamespace = "http://camel.apache.org/xml/in/";

// An exception must not pass through libxml2, so the fault goes to the sandbox.
xmlXPathObject* AsXPathString(const Object& value) {
  try {
    return xmlXPathNewString(WholeXmlChars(value.ToText()));
  } catch (const Error& error) {
    xmlGenericError(nullptr, "%s\n", error.what());
    return xmlXPathNewString(nullptr);
  }
}

// $name is a header, or else a property or a variable.
xmlXPathObject* LookUpVariable(void* data, const xmlChar* name, const xmlChar* /*uri*/) {
  const auto& exchange = *static_cast<const Exchange*>(data);
  for (const Bag* bag : {&exchange.headers, &exchange.properties, &exchange.variables}) {
    if (const Object* found = bag->Find(XmlView(name))) return AsXPathString(*found);
  }
  return AsXPathString({});
}

void CallHeader(xmlXPathParserContext* parser, int arguments) {
  if (arguments != 1) return xmlXPathErr(parser, XPATH_INVALID_ARITY);
  const auto& exchange = *static_cast<const Exchange*>(parser->context->varLookupData);
  valuePush(parser, AsXPathString(exchange.headers.Get(TakeXmlString(xmlXPathPopString(parser)))));
}

// libxml2 writes to a compiled path as it runs, so threads cannot share one; compiling is cheap beside parsing.
Result Evaluate(const std::string& path, const Namespaces& namespaces, const XmlDocument& document,
                const Exchange& exchange) {
  const XmlSandbox sandbox;
  const XmlOwned<xmlXPathContext> context(xmlXPathNewContext(document.get()), xmlXPathFreeContext);
  context->node = reinterpret_cast<XmlNode*>(document.get());
  context->flags = XML_XPATH_CHECKNS;
  xmlXPathRegisterNs(context.get(), XmlChars("in"), XmlChars(kInNamespace));
  for (const auto& [prefix, uri] : namespaces) {
    xmlXPathRegisterNs(context.get(), XmlChars(prefix.c_str()), XmlChars(uri.c_str()));
  }
  xmlXPathRegisterVariableLookup(context.get(), LookUpVariable, const_cast<Exchange*>(&exchange));
  xmlXPathRegisterFuncNS(context.get(), XmlChars("header"), XmlChars(kInNamespace), CallHeader);
  Result result(xmlXPathEval(XmlChars(path.c_str()), context.get()), xmlXPathFreeObject);
  if (!result || !sandbox.first_error().empty()) throw Error(Fault::kUsage, "bad XPath: " + sandbox.first_error());
  return result;
}

// A node stands on its own from here on, as its XML or its value.
Object NodesOf(const xmlNodeSet* set) {
  std::vector<Object> nodes;
  for (int i = 0; set != nullptr && i < set->nodeNr; ++i) {
    XmlNode* node = set->nodeTab[i];
    if (node->type == XML_DOCUMENT_NODE) node = xmlDocGetRootElement(node->doc);
    nodes.emplace_back(Type::kNode, IsElement(node) ? ToXml(node) : TakeXmlString(xmlXPathCastNodeToString(node)));
  }
  return {Type::kNodeList, "", std::move(nodes)};
}

Object Present(xmlXPathObject& result, std::optional<Type> wanted) {
  if (wanted == Type::kBoolean || (!wanted && result.type == XPATH_BOOLEAN)) {
    return Object::Boolean(xmlXPathCastToBoolean(&result) != 0);
  }
  if (result.type == XPATH_NODESET && (!wanted || wanted > Type::kString)) {
    Object nodes = NodesOf(result.nodesetval);
    return wanted != Type::kNode ? nodes : nodes.items().empty() ? Object() : nodes.items()[0];
  }
  return Object::String(TakeXmlString(xmlXPathCastToString(&result)));
}

Formula XPathFormula(std::string_view text, const Namespaces& namespaces, Formula input, std::optional<Type> wanted) {
  const std::string path(text);
  Evaluate(path, namespaces, ParseXml("<a/>"), {});  // Shows a mistake now.
  return [=, input = std::move(input)](const Exchange& exchange) {
    const XmlDocument document = AsXml(input(exchange));
    return Present(*Evaluate(path, namespaces, document, exchange), wanted);
  };
}

}  // namespace

Formula CompileXPath(const Phrase& phrase) {
  Namespaces namespaces;
  for (const ConfigNode& entry : phrase.settings.Node("namespace").children) {
    const ConfigNode* key = entry.Find("key");
    const ConfigNode* value = entry.Find("value");
    namespaces[key != nullptr ? key->text : entry.key] = value != nullptr ? value->text : entry.text;
  }
  std::optional<Type> wanted;
  if (phrase.settings.Has("resultType")) wanted = JavaClass(phrase.settings.Text("resultType")).type();
  return XPathFormula(phrase.text, namespaces, phrase.input,
                      phrase.use == Use::kPredicate && !wanted ? Type::kBoolean : wanted);
}

Formula XPathText(std::string_view path, Formula input) {
  return XPathFormula(path, {}, std::move(input), Type::kString);
}

XmlDocument AsXml(const Object& body) {
  try {
    return body.is_binary() ? ParseXml(body.text(), /*charset=*/nullptr) : ParseXml(body.ToText());
  } catch (const Error& error) {
    Raise("SAXParseException", error.what());
  }
}

}  // namespace millrace::camel
