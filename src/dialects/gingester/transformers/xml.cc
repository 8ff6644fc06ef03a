// XML.

#include <libxml/xmlreader.h>
#include <libxml/xpath.h>

#include <algorithm>

#include "base/owned.h"
#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "engine/circuit/streams.h"
#include "expr/regex.h"
#include "xml/document.h"

namespace millrace::gingester {
namespace {

struct Xml final : circuit::Thing {
  Xml(std::shared_ptr<XmlDocument> owner, XmlNode* part) : document(std::move(owner)), node(part) {}

  std::string Show() const override { return ToXml(node->type == XML_DOCUMENT_NODE ? RootOf(*document) : node); }

  Item Property(std::string_view name) const override {
    if (name == "textContent" || name == "nodeValue") return Item::Text(TakeXmlString(xmlNodeGetContent(node)));
    return name == "nodeName" || name == "localName" ? Item::Text(std::string(LocalName(node))) : Item();
  }

  std::shared_ptr<XmlDocument> document;
  XmlNode* node;
};

Item ReadXml(const Item& in) {
  const auto document = std::make_shared<XmlDocument>(ParseXml(in.input().ReadAll(), nullptr));
  return Item::Of(kXml, std::make_shared<Xml>(document, reinterpret_cast<XmlNode*>(document->get())));
}

Behaviour XPath(Setup& s) {
  return [path_of = s.Template("xPath")](V v) {
    const Xml& xml = static_cast<const Xml&>(v.in.thing());
    const std::string path = path_of(v);
    const XmlOwned<xmlXPathContext> context(xmlXPathNewContext(xml.document->get()), xmlXPathFreeContext);
    const XmlSandbox sandbox;
    const XmlOwned<xmlXPathObject> found(xmlXPathNodeEval(xml.node, WholeXmlChars(path), context.get()),
                                         xmlXPathFreeObject);
    if (!found || found->type != XPATH_NODESET) {
      Fail(fmt::format("{} does not select nodes: {}", Quoted(path), sandbox.first_error()));
    }
    for (int i = 0; found->nodesetval != nullptr && i < found->nodesetval->nodeNr; ++i) {
      XmlNode* node = found->nodesetval->nodeTab[i];
      if (node->type != XML_NAMESPACE_DECL) v.Emit(Item::Of(kXml, std::make_shared<Xml>(xml.document, node)));
    }
  };
}

Json ElementAsJson(const XmlNode* element) {
  if (element->properties == nullptr && ChildElements(element).empty()) return JsonText(TextOf(element));
  const Json object = JsonTree::Make(JsonType::kObject);
  const auto add = [&](std::string_view name, const Json& value) {
    Json old = object->Find(name);
    if (old && !old->is_array()) {
      const Json first = std::exchange(old, JsonTree::Make(JsonType::kArray));
      old->Append(first);
    }
    if (old) old->Append(value);
    object->Set(std::string(name), old ? old : value);
  };
  for (const XmlNode* attribute : AttributesOf(element)) add(XmlView(attribute->name), JsonText(TextOf(attribute)));
  for (const XmlNode* child = element->children; child != nullptr; child = child->next) {
    const bool is_text = child->type == XML_TEXT_NODE || child->type == XML_CDATA_SECTION_NODE;
    if (IsElement(child)) add(LocalName(child), ElementAsJson(child));
    if (is_text && xmlIsBlankNode(child) == 0) add("", JsonText(std::string(XmlView(child->content))));
  }
  return object;
}

Item XmlToJson(const Item& in) {
  const Json json = ElementAsJson(RootOf(ParseXml(in.input().ReadAll(), nullptr)));
  if (json->is_object()) return Item::Json(json);
  const Json object = JsonTree::Make(JsonType::kObject);
  if (!JavaTrim(json->text()).empty()) object->Set("", json);
  return Item::Json(object);
}

struct XmlStep {
  bool Fits(xmlTextReader* reader) const {
    return (name == "*" || name == XmlView(xmlTextReaderConstLocalName(reader))) &&
           std::ranges::all_of(attributes, [&](const auto& test) {
             unsigned char* value = xmlTextReaderGetAttribute(reader, XmlChars(test.first.c_str()));
             if (value == nullptr) return false;
             const std::string text = TakeXmlString(value);
             return !test.second || test.second == text;
           });
  }

  std::string name;
  std::vector<std::pair<std::string, std::optional<std::string>>> attributes;
};

std::vector<XmlStep> StepsOf(const std::string& path) {
  static const std::string test = R"re(@([^\s=\]]+)(?:\s*=\s*(?|'([^']*)'|"([^"]*)"))?)re";
  static const Regex step(fmt::format(R"(\G/([^/\[\]]+)(\[\s*{0}(?:\s+and\s+{0})*\s*\])?)", test));
  static const Regex attribute(test);
  std::vector<XmlStep> steps;
  size_t taken = 0;
  step.ForEachMatch(path, [&](const Regex::Groups& parts) {
    taken += parts[0].size();
    steps.push_back({std::string(parts[1])});
    attribute.ForEachMatch(parts[2], [&](const Regex::Groups& each) {
      steps.back().attributes.emplace_back(
          each[1], each[2].data() != nullptr ? std::optional(std::string(each[2])) : std::nullopt);
    });
  });
  if (steps.empty() || taken != path.size()) {
    Refuse(Quoted(path) + " cannot be streamed", "write it as in /feed/entry[@lang='en']");
  }
  return steps;
}

Behaviour XmlStream(Setup& s) {
  return [steps_of = Prepared<std::vector<XmlStep>>(s.Template("path"), StepsOf)](V v) {
    struct Source {
      circuit::Input& input;
      std::exception_ptr failure;
    } source{v.in.input()};
    const auto read = [](void* self, char* into, int size) {
      auto& from = *static_cast<Source*>(self);
      try {
        const size_t count = from.input.Peek().copy(into, size);
        from.input.Skip(count);
        return static_cast<int>(count);
      } catch (const Error&) {
        from.failure = std::current_exception();
        return -1;
      }
    };
    const std::vector<XmlStep> steps = steps_of(v);
    const XmlSandbox sandbox;
    const XmlOwned<xmlTextReader> owned(xmlReaderForIO(read, nullptr, &source, nullptr, nullptr, XML_PARSE_NONET),
                                        xmlFreeTextReader);
    xmlTextReader* reader = owned.get();
    int state = xmlTextReaderRead(reader);
    while (state == 1) {
      const auto depth = static_cast<size_t>(xmlTextReaderDepth(reader));
      const bool fits = xmlTextReaderNodeType(reader) == XML_READER_TYPE_ELEMENT && steps[depth].Fits(reader);
      const XmlNode* match = fits && depth + 1 == steps.size() ? xmlTextReaderExpand(reader) : nullptr;
      if (match != nullptr) {
        v.Emit(Item::Text(ToXml(match)));
        circuit::HeedInterrupt();
      }
      state = fits && depth + 1 < steps.size() ? xmlTextReaderRead(reader) : xmlTextReaderNext(reader);
    }
    if (source.failure) std::rethrow_exception(source.failure);
    if (state != 0) {
      throw Error(Fault::kBadFile, fmt::format("not valid XML at line {}: {}", sandbox.line(), sandbox.first_error()));
    }
  };
}

}  // namespace

Family XmlTransformers() {
  return {"XML",
          {
              {"XmlToJson", kInput, kJson, "; maxAttributeSize", XmlToJson},
              {"XmlStream", kInput, kText, "path~", XmlStream},
              {"XmlFromInputStream", kInput, kXml, "", ReadXml},
              {"Xml.XPath", kXml, kXml, "xPath~", XPath},
          }};
}

}  // namespace millrace::gingester
