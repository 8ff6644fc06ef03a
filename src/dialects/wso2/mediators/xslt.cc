#include <fmt/core.h>
#include <libexslt/exslt.h>
#include <libxslt/imports.h>
#include <libxslt/security.h>
#include <libxslt/transform.h>
#include <libxslt/variables.h>
#include <libxslt/xsltutils.h>

#include "base/text.h"
#include "config/report.h"
#include "dialects/wso2/mediators/catalog.h"
#include "dialects/wso2/mediators/part.h"
#include "dialects/wso2/mediators/xml_work.h"

namespace millrace::wso2 {
namespace {

using Stylesheet = std::shared_ptr<xsltStylesheet>;

// Reading goes through the sandbox; this forbids writing.
void StartXslt() {
  static const bool once = [] {
    exsltCommonRegister();
    exsltDateRegister();
    exsltMathRegister();
    exsltSetsRegister();
    exsltStrRegister();
    xsltSecurityPrefs* rules = xsltNewSecurityPrefs();
    for (const auto action : {XSLT_SECPREF_WRITE_FILE, XSLT_SECPREF_CREATE_DIRECTORY, XSLT_SECPREF_WRITE_NETWORK}) {
      xsltSetSecurityPrefs(rules, action, xsltSecurityForbid);
    }
    xsltSetDefaultSecurityPrefs(rules);
    return true;
  }();
  static_cast<void>(once);
}

Stylesheet LoadStylesheet(const ConfigNode& key, const XmlSandbox::Documents& resources, Compiler& compiler) {
  const std::string text = compiler.Resource(key);
  if (text.empty()) return nullptr;
  XmlSandbox sandbox(&resources);
  StartXslt();
  XmlDocument document = TryParseXml(text, sandbox);
  Stylesheet stylesheet;
  if (document) {
    // Under a later version libxslt would pass over the instructions that it does not know.
    const std::string version = TakeXmlString(xmlGetNoNsProp(RootOf(document), XmlChars("version")));
    if (version > "1.0") {
      if (compiler.checking()) WarnAt(key.place, fmt::format("{} is XSLT {}, and is run as 1.0", key.text, version));
      xmlSetProp(RootOf(document), XmlChars("version"), XmlChars("1.0"));
    }
    stylesheet.reset(xsltParseStylesheetDoc(document.get()), xsltFreeStylesheet);
  }
  if (stylesheet) std::ignore = document.release();  // The stylesheet has taken it.
  if (!stylesheet || !sandbox.first_error().empty()) {
    compiler.Refuse(
        key.place,
        fmt::format("cannot use the stylesheet {}: {}", key.text, ReplaceAll(sandbox.all_errors(), "\n", "; ")),
        "XSLT 1.0, with EXSLT");
  }
  return stylesheet;
}

class Xslt {
 public:
  Xslt(const Element& element, Compiler& compiler)
      : place_(element.place),
        resources_(ResourcesOf(element, compiler)),
        stylesheet_(compiler.Keyed<Stylesheet>(element,
                                               [resources = resources_, &compiler](const ConfigNode& key) {
                                                 return LoadStylesheet(key, resources, compiler);
                                               })),
        target_(element.Attribute("target")) {
    compiler.Allow(element, {"key", "source", "target"}, {"property", "resource"});
    if (element.Find("source") != nullptr) source_ = compiler.Compile(element, "source");
    for (const Element& child : element.children) {
      if (child.name != "property") continue;
      compiler.Allow(child, {"name", "value", "expression"});
      parameters_.emplace_back(compiler.Required(child, "name").text, compiler.ValueOrExpression(child));
    }
  }

  bool operator()(Message& message) const {
    const Property result = Transform(ToXml(SourceElement(source_, message, place_)), message);
    if (!target_.empty()) {
      message.properties().Set(target_, result);
    } else if (source_) {
      PlaceAt(result, *source_, Placement::kReplace, message, place_);
    } else if (result.type == Property::Type::kXml) {
      message.SetPayload(Body::Type::kXml, "");
      ReplaceBody(result, message);
    } else {
      message.SetPayload(Body::Type::kText, result.text);
    }
    return true;
  }

 private:
  Property Transform(const std::string& xml, Message& message) const {
    xsltStylesheet* stylesheet = stylesheet_(message).get();
    if (stylesheet == nullptr) RaiseFault(place_, "the stylesheet is empty");
    const XmlDocument input = ParseXml(xml);
    const XmlSandbox sandbox(&resources_);
    const XmlOwned<xsltTransformContext> context(xsltNewTransformContext(stylesheet, input.get()),
                                                 xsltFreeTransformContext);
    for (const auto& [name, value] : parameters_) {
      xsltQuoteOneUserParam(context.get(), XmlChars(name.c_str()), WholeXmlChars(value.Text(message)));
    }
    const XmlDocument output(xsltApplyStylesheetUser(stylesheet, input.get(), nullptr, nullptr, nullptr, context.get()),
                             xmlFreeDoc);
    if (!output || context->state != XSLT_STATE_OK) {
      RaiseFault(place_, "the stylesheet failed: " + ReplaceAll(sandbox.all_errors(), "\n", "; "));
    }
    const auto* top = reinterpret_cast<const XmlNode*>(output.get());
    const xmlChar* method = nullptr;
    XSLT_GET_IMPORT_PTR(method, stylesheet, method)
    if (XmlView(method) == "text" || ChildElements(top).empty()) return {TextOf(top)};
    return {ToXml(ChildElements(top)), Property::Type::kXml};
  }

  Place place_;
  XmlSandbox::Documents resources_;
  std::function<Stylesheet&(Message&)> stylesheet_;
  std::optional<Expression> source_;
  std::string target_;  // A property.
  std::vector<std::pair<std::string, Expression>> parameters_;
};

}  // namespace

Mediator CompileXslt(const Element& element, Compiler& compiler) { return Xslt(element, compiler); }

}  // namespace millrace::wso2
