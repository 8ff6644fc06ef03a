#include "dialects/wso2/expression/xpath.h"

#include <fmt/core.h>
#include <libxml/xpath.h>
#include <libxml/xpathInternals.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/bytes.h"
#include "base/error.h"
#include "base/java.h"
#include "base/names.h"
#include "base/text.h"
#include "base/utf8.h"
#include "dialects/wso2/expression/lookup.h"
#include "expr/letter_case.h"
#include "expr/regex.h"
#include "net/percent.h"

namespace millrace::wso2 {
namespace {

using Result = XmlOwned<xmlXPathObject>;
using Arguments = std::span<const std::string>;

struct Call {
  Project& project;
  Message& message;
  Arguments arguments;
};

struct Function {
  const char* name;
  int fewest;
  int most;
  std::optional<Property> (*run)(const Call& call);
};

constexpr std::array<Function, 7> kFunctions{{
    {"get-property", 1, 2,
     [](const Call& call) {
       return call.arguments.size() == 1
                  ? GetProperty(call.project, call.message, call.arguments[0])
                  : GetProperty(call.project, call.message, call.arguments[0], call.arguments[1]);
     }},
    {"base64Encode", 1, 1, [](const Call& call) { return std::optional(Property{Base64(call.arguments[0])}); }},
    {"base64Decode", 1, 1,
     [](const Call& call) {
       const std::optional<std::string> text = FromBase64(call.arguments[0]);
       if (!text || !IsUtf8(*text)) {
         throw Error(Fault::kBadRecord, Quoted(call.arguments[0]) + " is not text in base64");
       }
       return std::optional(Property{*text});
     }},
    {"url-encode", 1, 1,
     [](const Call& call) { return std::optional(Property{PercentEncode(call.arguments[0], ";/?:@&=+$,!*'()")}); }},
    {"upper-case", 1, 1, [](const Call& call) { return std::optional(Property{UpperCase(call.arguments[0])}); }},
    {"lower-case", 1, 1, [](const Call& call) { return std::optional(Property{LowerCase(call.arguments[0])}); }},
    {"ends-with", 2, 2,
     [](const Call& call) {
       const bool ends = call.arguments[0].ends_with(call.arguments[1]);
       return std::optional(Property{ends ? "true" : "false", Property::Type::kBoolean});
     }},
}};

// Without namespace nodes, which are of another type and die with the result.
std::vector<XmlNode*> NodesOf(const Result& result) {
  if (result->nodesetval == nullptr) return {};
  std::vector<XmlNode*> nodes(result->nodesetval->nodeTab, result->nodesetval->nodeTab + result->nodesetval->nodeNr);
  std::erase_if(nodes, [](const XmlNode* node) { return node->type == XML_NAMESPACE_DECL; });
  return nodes;
}

Property AsProperty(const Result& result, bool prefer_text) {
  if (result->type == XPATH_BOOLEAN) return {result->boolval != 0 ? "true" : "false", Property::Type::kBoolean};
  if (result->type == XPATH_NUMBER) return {JavaDouble(result->floatval), Property::Type::kNumber};
  if (result->type != XPATH_NODESET) return {std::string(XmlView(result->stringval))};
  const std::vector<XmlNode*> nodes = NodesOf(result);
  Property joined{.type = nodes.empty() ? Property::Type::kText : Property::Type::kXml};
  for (const XmlNode* node : nodes) {
    const std::string text = TextOf(node);
    const bool as_text = !IsElement(node) || (prefer_text && !Trim(text).empty());
    joined.text += as_text ? text : ToXml(node);
    if (as_text) joined.type = Property::Type::kText;
  }
  return joined;
}

}  // namespace

class XPath::Impl {
 public:
  Impl(std::string_view text, const std::map<std::string, std::string>& namespaces, Project& project)
      : text_(text), project_(project) {
    context_->userData = this;
    for (const auto& [prefix, uri] : namespaces) Declare(prefix.c_str(), uri.c_str());
    for (const char* prefix : {"ctx", "trp", "axis2"}) Declare(prefix, prefix);
    for (const Function& function : kFunctions) xmlXPathRegisterFunc(context_.get(), XmlChars(function.name), OnCall);
    xmlXPathRegisterVariableLookup(context_.get(), OnVariable, this);
    CheckBrackets(text);
    const std::string plain = Inspect(text);
    const XmlSandbox sandbox;
    compiled_.reset(xmlXPathCtxtCompile(context_.get(), XmlChars(plain.c_str())));
    if (!compiled_) throw Error(Fault::kUsage, "bad XPath: " + sandbox.first_error());
  }

  // The nodes of the result last until the next run, or until the body changes.
  Result Run(Message& message) {
    message_ = &message;
    documents_.clear();
    thrown_ = nullptr;
    context_->node = reads_envelope_ ? message.Envelope() : RootOf(nothing_);
    context_->doc = context_->node->doc;
    context_->contextSize = context_->proximityPosition = 1;
    const XmlSandbox sandbox;
    Result result(xmlXPathCompiledEval(compiled_.get(), context_.get()), xmlXPathFreeObject);
    if (thrown_) std::rethrow_exception(thrown_);
    if (!result) Fail(sandbox.first_error());
    return result;
  }

  [[noreturn]] void Fail(std::string_view why) const {
    throw Error(Fault::kBadRecord, fmt::format("{}: {}", Quoted(text_), why));
  }

 private:
  void Declare(const char* prefix, const char* uri) {
    xmlXPathRegisterNs(context_.get(), XmlChars(prefix), XmlChars(uri));
  }

  // libxml2 looks names up only when it meets them, so they are checked here. Also learns whether the body must be
  // turned into a tree at all, and returns the text without the optional prefixes of functions.
  std::string Inspect(std::string_view text) {
    static const Regex token(
        R"('[^']*'|"[^"]*"|\d+\.?\d*|(\$)?(?:([\pL_][\pL\w.-]*):(?!:))?([\pL_][\pL\w.-]*)(\s*\((\s*\))?)?|([/.@*]))");
    std::string plain;
    for (Regex::Groups found; token.Search(text, &found);) {
      const std::string_view prefix = found[2];
      const std::string_view name = found[3];
      const bool is_call = !found[4].empty() && !IsOneOf(name, {"and", "or", "div", "mod"});
      if (!found[1].empty()) {
        CheckVariable(prefix, name);
      } else if (is_call) {
        CheckFunction(name);
        reads_envelope_ |= !found[5].empty() && !IsOneOf(name, {"true", "false"});
      } else if (!prefix.empty() &&
                 xmlXPathNsLookup(context_.get(), XmlChars(std::string(prefix).c_str())) == nullptr) {
        throw Error(Fault::kUsage, fmt::format("the prefix {} is not declared", prefix),
                    fmt::format("add xmlns:{}=\"...\" to this element", prefix));
      } else {
        reads_envelope_ |= !found[6].empty() || !IsOneOf(name, {"", "and", "or", "div", "mod"});
      }
      const size_t start = found[0].data() - text.data();
      plain.append(text.substr(0, start)).append(found[0].substr(is_call && !prefix.empty() ? prefix.size() + 1 : 0));
      text.remove_prefix(start + found[0].size());
    }
    return plain.append(text);
  }

  // libxml2 lets a call end with the text, as in "count(".
  static void CheckBrackets(std::string_view text) {
    static const Regex literal(R"('[^']*'|"[^"]*")");
    const std::string code = literal.Replace(text, "");
    if (std::ranges::count(code, '(') > std::ranges::count(code, ')')) {
      throw Error(Fault::kUsage, "bad XPath: a bracket is not closed");
    }
  }

  void CheckVariable(std::string_view prefix, std::string_view name) {
    if (ScopeOfPrefix(prefix)) return;
    reads_envelope_ = true;
    if (prefix.empty() && IsOneOf(name, {"body", "header"})) return;
    throw Error(Fault::kUsage,
                fmt::format("the variable ${}{}{} is not supported", prefix, prefix.empty() ? "" : ":", name),
                "$ctx:name, $trp:name, $axis2:name, $body or $header");
  }

  void CheckFunction(std::string_view name) const {
    if (IsOneOf(name, {"text", "node", "comment", "processing-instruction"})) return;
    if (xmlXPathFunctionLookup(context_.get(), XmlChars(std::string(name).c_str())) != nullptr) return;
    throw Error(Fault::kUsage, fmt::format("the function {}() is not supported", name),
                name == "json-eval" ? "put its result in a property first" : "a function of XPath 1.0, or a script");
  }

  // Null is the empty set of nodes, which is false and equal to nothing.
  xmlXPathObject* ToObject(const std::optional<Property>& value) {
    if (!value) return xmlXPathNewNodeSet(nullptr);
    if (value->type == Property::Type::kBoolean) return xmlXPathNewBoolean(value->text == "true" ? 1 : 0);
    if (value->type != Property::Type::kXml) return xmlXPathNewString(WholeXmlChars(value->text));
    const XmlNode* holder = RootOf(documents_.emplace_back(ParseXmlContent(value->text)));
    xmlXPathObject* set = xmlXPathNewNodeSet(nullptr);
    for (XmlNode* element : ChildElements(holder)) xmlXPathNodeSetAddUnique(set->nodesetval, element);
    return set;
  }

  // An exception must not pass through libxml2.
  template <typename Make>
  xmlXPathObject* Guarded(Make make) {
    try {
      return make();
    } catch (...) {
      thrown_ = std::current_exception();
      return xmlXPathNewNodeSet(nullptr);
    }
  }

  static xmlXPathObject* OnVariable(void* data, const xmlChar* name, const xmlChar* prefix) {
    Impl& self = *static_cast<Impl*>(data);
    Message& message = *self.message_;
    return self.Guarded([&] {
      const std::optional<Scope> scope = ScopeOfPrefix(XmlView(prefix));
      if (!scope) return xmlXPathNewNodeSet(XmlView(name) == "body" ? message.SoapBody() : message.SoapHeader());
      const Property* found = message.properties(*scope).Find(XmlView(name));
      return self.ToObject(found == nullptr ? std::nullopt : std::optional(*found));
    });
  }

  static void OnCall(xmlXPathParserContext* parser, int count) {
    Impl& self = *static_cast<Impl*>(parser->context->userData);
    const std::string_view name = XmlView(parser->context->function);
    const Function& function = *std::ranges::find(kFunctions, name, &Function::name);
    if (count < function.fewest || count > function.most) return xmlXPathErr(parser, XPATH_INVALID_ARITY);
    std::vector<std::string> arguments(count);
    for (int i = count - 1; i >= 0; --i) arguments[i] = TakeXmlString(xmlXPathPopString(parser));
    valuePush(parser,
              self.Guarded([&] { return self.ToObject(function.run({self.project_, *self.message_, arguments})); }));
  }

  std::string text_;
  Project& project_;
  XmlDocument nothing_ = ParseXml("<nothing/>");
  XmlOwned<xmlXPathContext> context_{xmlXPathNewContext(nullptr), xmlXPathFreeContext};
  XmlOwned<xmlXPathCompExpr> compiled_{nullptr, xmlXPathFreeCompExpr};
  bool reads_envelope_ = false;

  Message* message_ = nullptr;
  std::vector<XmlDocument> documents_;  // Of the XML properties that this run has read.
  std::exception_ptr thrown_;
};

XPath::XPath(std::string_view text, const std::map<std::string, std::string>& namespaces, Project& project)
    : impl_(std::make_shared<Impl>(text, namespaces, project)) {}

Property XPath::Evaluate(Message& message) const { return AsProperty(impl_->Run(message), /*prefer_text=*/true); }

Property XPath::Extract(Message& message) const { return AsProperty(impl_->Run(message), /*prefer_text=*/false); }

bool XPath::Test(Message& message) const { return xmlXPathCastToBoolean(impl_->Run(message).get()) != 0; }

std::vector<XmlNode*> XPath::Select(Message& message) const {
  const Result result = impl_->Run(message);
  if (result->type != XPATH_NODESET) impl_->Fail("it gives a value, where a part of the message is needed");
  std::vector<XmlNode*> nodes = NodesOf(result);
  for (const XmlNode* node : nodes) {
    if (node->doc != message.Envelope()->doc || !IsElement(node->parent)) impl_->Fail("it is not inside the envelope");
  }
  return nodes;
}

}  // namespace millrace::wso2
