// The mediators that set properties and headers.

#include <fmt/core.h>

#include <charconv>

#include "base/java.h"
#include "base/text.h"
#include "config/report.h"
#include "dialects/wso2/mediators/catalog.h"

namespace millrace::wso2 {
namespace {

template <typename Number>
std::optional<Property> AsNumber(const Property& value) {
  std::string_view text = std::is_integral_v<Number> ? value.text : Trim(value.text);
  if (text.starts_with('+')) text.remove_prefix(1);
  if (value.type == Property::Type::kNumber && text.ends_with(".0")) text.remove_suffix(2);  // As XPath's all do.
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return Property{
      std::is_integral_v<Number> ? std::to_string(number) : JavaDouble(number, std::is_same_v<Number, float>),
      Property::Type::kNumber};
}

std::optional<Property> AsType(const Property& value, std::string_view type, Arena& arena) {
  if (type == "INTEGER") return AsNumber<int32_t>(value);
  if (type == "LONG") return AsNumber<int64_t>(value);
  if (type == "SHORT") return AsNumber<int16_t>(value);
  if (type == "FLOAT") return AsNumber<float>(value);
  if (type == "DOUBLE") return AsNumber<double>(value);
  if (type == "BOOLEAN") return PropertyOf(Cell::Boolean(EqualsIgnoringCase(value.text, "true")));
  if (type == "JSON") {
    const std::optional<Cell> json = TryParseJson(value.text, arena);
    if (!json && Trim(value.text).find_first_of("{[") == 0) return std::nullopt;
    return json ? PropertyOf(*json) : value;
  }
  if (value.type != Property::Type::kXml && !IsXml(value.text)) return std::nullopt;
  return Property{std::string(WithoutDeclaration(value.text)), Property::Type::kXml};
}

class PropertyMediator {
 public:
  PropertyMediator(const Element& element, Compiler& compiler)
      : project_(compiler.project()),
        place_(element.place),
        name_(compiler.Key(element, "name")),
        scope_(ScopeNamed(compiler.Choice(
            element, "scope", {"default", "synapse", "transport", "axis2", "axis2-client", "operation", "registry"}))),
        type_(compiler.Choice(element, "type",
                              {"STRING", "INTEGER", "LONG", "SHORT", "FLOAT", "DOUBLE", "BOOLEAN", "OM", "JSON"})) {
    compiler.AllowAttributes(element, {"name", "value", "expression", "scope", "action", "type", "pattern", "group"});
    if (!scope_ && compiler.checking()) WarnAt(place_, "what is set in the registry lasts only until millrace ends");
    if (compiler.Choice(element, "action", {"set", "remove"}) == "remove") return;
    if (!element.children.empty()) type_ = "OM";
    value_ = element.children.empty() ? compiler.ValueOrExpression(element)
                                      : Expression({element.Content(), Property::Type::kXml});
    if (element.Find("pattern") == nullptr) return;
    pattern_ = compiler.Pattern(element, "pattern");
    group_ = ParseInteger(element.Attribute("group", "0")).value_or(-1);
    if (group_ > pattern_->group_count()) {
      compiler.Refuse(element.Find("group")->place, "the pattern has no such group",
                      fmt::format("a number from 0 to {}", pattern_->group_count()));
    }
  }

  bool operator()(Message& message) const {
    const std::string name = name_.Text(message);
    std::optional<Property> value = Compute(message);
    if (!scope_) {
      project_.SetResource(name, value ? std::optional(value->text) : std::nullopt);
    } else if (value) {
      message.properties(*scope_).Set(name, std::move(*value));
    } else {
      message.properties(*scope_).Remove(name);
    }
    return true;
  }

 private:
  std::optional<Property> Compute(Message& message) const {
    std::optional<Property> value =
        type_ == "OM" && value_.xpath() ? value_.xpath()->Extract(message) : value_.Evaluate(message);
    if (!value) return value;
    if (pattern_) {
      Regex::Groups groups;
      value = Property{pattern_->Matches(value->text, &groups) ? std::string(groups[group_]) : ""};
    }
    if (type_ == "STRING") return Property{std::move(value->text)};
    if (std::optional<Property> typed = AsType(*value, type_, message.arena())) return typed;
    RaiseFault(place_, fmt::format("{} is not of type {}", Quoted(value->text), type_));
  }

  Project& project_;
  Place place_;
  Expression name_;
  std::optional<Scope> scope_;  // Nothing is the registry.
  std::string_view type_;
  Expression value_;  // Null removes.
  std::optional<Regex> pattern_;
  size_t group_ = 0;
};

Mediator CompileSoapHeader(const Element& element, const Expression& value, Compiler& compiler) {
  const ConfigNode name = compiler.Required(element, "name");
  const std::vector<std::string_view> parts = Split(name.text, ':');
  const auto declared = element.namespaces.find(std::string(parts[0]));
  if (parts.size() != 2 || declared == element.namespaces.end()) {
    compiler.Refuse(name.place, fmt::format("the SOAP header {} is not supported", Quoted(name.text)),
                    "scope=\"transport\" for an HTTP header; otherwise To, Action, or a name with a declared prefix");
    return {};
  }
  return [value, name = name.text, prefix = declared->first, uri = declared->second,
          local = std::string(parts[1])](Message& message) {
    const std::optional<Property> text = value.Evaluate(message);
    std::vector<XmlNode*> old = ChildElements(message.SoapHeader());
    std::erase_if(old, [&](const XmlNode* header) { return LocalName(header) != local || NamespaceOf(header) != uri; });
    RemoveNodes(old);
    if (text) {
      AppendXml(message.SoapHeader(),
                fmt::format(R"(<{0} xmlns:{1}="{2}">{3}</{0}>)", name, prefix, EscapeXml(uri), EscapeXml(text->text)));
    }
    message.TakeEdits();
    return true;
  };
}

}  // namespace

Mediator CompileProperty(const Element& element, Compiler& compiler) { return PropertyMediator(element, compiler); }

Mediator CompilePropertyGroup(const Element& element, Compiler& compiler) {
  compiler.Allow(element, {}, {"property"});
  return compiler.Children(element);
}

Mediator CompileHeader(const Element& element, Compiler& compiler) {
  compiler.AllowAttributes(element, {"name", "value", "expression", "scope", "action"});
  if (!element.children.empty()) {
    std::string xml;
    for (const Element& child : element.children) xml += child.xml;
    return [xml](Message& message) {
      AppendXml(message.SoapHeader(), xml);
      message.TakeEdits();
      return true;
    };
  }
  const bool transport = compiler.Choice(element, "scope", {"default", "transport"}) == "transport";
  const bool removes = compiler.Choice(element, "action", {"set", "remove"}) == "remove";
  const Expression value = removes ? Expression() : compiler.ValueOrExpression(element);
  const std::string name = compiler.Required(element, "name").text;
  if (!transport && name == "To") {
    return [value](Message& message) {
      message.to = value.Text(message);
      return true;
    };
  }
  if (!transport && name != "Action") return CompileSoapHeader(element, value, compiler);
  return [value, name = transport ? name : "SOAPAction"](Message& message) {
    if (std::optional<Property> text = value.Evaluate(message)) {
      message.properties(Scope::kTransport).Set(name, {std::move(text->text)});
    } else {
      message.properties(Scope::kTransport).Remove(name);
    }
    return true;
  };
}

}  // namespace millrace::wso2
