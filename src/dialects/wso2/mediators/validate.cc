#include <fmt/core.h>
#include <libxml/xmlschemas.h>

#include "base/error.h"
#include "base/text.h"
#include "dialects/wso2/mediators/catalog.h"
#include "dialects/wso2/mediators/json_schema.h"
#include "dialects/wso2/mediators/part.h"
#include "dialects/wso2/mediators/xml_work.h"

namespace millrace::wso2 {
namespace {

// One of the two.
struct Schema {
  std::optional<JsonSchema> json;
  std::shared_ptr<xmlSchema> xml;
};

// Of one schema that takes in all of `texts`.
std::shared_ptr<xmlSchema> ParseXmlSchemas(const std::vector<std::string>& texts, XmlSandbox::Documents resources) {
  std::string all = R"(<schema xmlns="http://www.w3.org/2001/XMLSchema">)";
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string name = fmt::format("schema{}", i + 1);
    const std::string space = TakeXmlString(xmlGetNoNsProp(RootOf(ParseXml(texts[i])), XmlChars("targetNamespace")));
    all += space.empty() ? fmt::format(R"(<include schemaLocation="{}"/>)", name)
                         : fmt::format(R"(<import namespace="{}" schemaLocation="{}"/>)", EscapeXml(space), name);
    resources[name] = texts[i];
  }
  all += "</schema>";
  const XmlSandbox sandbox(&resources);
  const XmlOwned<xmlSchemaParserCtxt> parser(xmlSchemaNewMemParserCtxt(all.data(), static_cast<int>(all.size())),
                                             xmlSchemaFreeParserCtxt);
  std::shared_ptr<xmlSchema> schema(xmlSchemaParse(parser.get()), xmlSchemaFree);
  if (!schema || !sandbox.first_error().empty()) throw Error(Fault::kUsage, sandbox.first_error());
  return schema;
}

// `key` stands for the first <schema>.
Schema LoadSchema(const Element& validate, const ConfigNode& key, Compiler& compiler) {
  std::vector<std::string> texts;
  for (const Element& child : validate.children) {
    if (child.name != "schema") continue;
    compiler.Allow(child, {"key"});
    texts.push_back(compiler.Resource(texts.empty() ? key : compiler.Required(child, "key")));
  }
  try {
    if (!Trim(texts[0]).starts_with('{')) return {.xml = ParseXmlSchemas(texts, ResourcesOf(validate, compiler))};
    if (texts.size() > 1) throw Error(Fault::kUsage, "JSON takes only one schema");
    return {.json = JsonSchema(Value::Parse(texts[0]))};
  } catch (const Error& error) {
    if (!texts[0].empty()) {
      compiler.Refuse(key.place, fmt::format("cannot use the schema {}: {}", key.text, error.what()), error.hint());
    }
    return {};
  }
}

class Validate {
 public:
  Validate(const Element& element, Compiler& compiler)
      : place_(element.place), on_fail_(compiler.Branch(compiler.RequiredChild(element, "on-fail"))) {
    compiler.Allow(element, {"source", "cache-schema"}, {"schema", "resource", "on-fail"});
    if (element.Find("source") != nullptr) source_ = compiler.Compile(element, "source");
    if (const Element* first = compiler.RequiredChild(element, "schema")) {
      schema_ =
          compiler.Keyed<Schema>(*first, [&](const ConfigNode& key) { return LoadSchema(element, key, compiler); });
    }
  }

  bool operator()(Message& message) const {
    const Schema& schema = schema_(message);
    if (!schema.json && !schema.xml) RaiseFault(place_, "the schema is empty");
    const std::string violations = schema.json ? CheckJson(*schema.json, message) : CheckXml(*schema.xml, message);
    if (violations.empty()) return true;
    message.properties().SetText("ERROR_MESSAGE", Split(violations, '\n')[0]);
    message.properties().SetText("ERROR_DETAIL", violations);
    return on_fail_(message);
  }

 private:
  std::string CheckJson(const JsonSchema& schema, Message& message) const {
    if (!source_ && message.Json().kind == Kind::kAbsent) RaiseFault(place_, "the body is not JSON");
    const Cell json =
        source_ ? PartAsJson(SelectedPart(*source_, message, place_), message.arena(), false) : message.Json();
    const std::vector<std::string> violations = schema.Check(Value::FromCell(json));
    return Join({violations.begin(), violations.end()}, "\n");
  }

  std::string CheckXml(xmlSchema& schema, Message& message) const {
    const XmlDocument document = ParseXml(ToXml(SourceElement(source_, message, place_)));
    const XmlSandbox sandbox;
    const XmlOwned<xmlSchemaValidCtxt> validator(xmlSchemaNewValidCtxt(&schema), xmlSchemaFreeValidCtxt);
    if (xmlSchemaValidateDoc(validator.get(), document.get()) == 0) return "";
    return sandbox.all_errors().empty() ? "the XML does not fit the schema" : sandbox.all_errors();
  }

  Place place_;
  Mediator on_fail_;
  std::optional<Expression> source_;
  std::function<Schema&(Message&)> schema_;
};

}  // namespace

Mediator CompileValidate(const Element& element, Compiler& compiler) { return Validate(element, compiler); }

}  // namespace millrace::wso2
