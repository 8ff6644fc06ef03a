#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "data/json.h"
#include "dialects/wso2/mediators/catalog.h"
#include "dialects/wso2/message/json_xml.h"

namespace millrace::wso2 {
namespace {

// Fixed text, and the argument that follows it.
struct Piece {
  std::string text;
  std::optional<size_t> argument;
  bool in_quotes = false;  // Of JSON.
};

using Format = std::vector<Piece>;

Format ParseFormat(std::string_view text, size_t arguments, const Place& place, Compiler& compiler) {
  Format format(1);
  bool in_quotes = false;
  bool escaped = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t end = text[at] == '$' ? std::min(text.find_first_not_of("0123456789", at + 1), text.size()) : at + 1;
    if (end == at + 1) {
      format.back().text += text[at];
      in_quotes ^= text[at] == '"' && !escaped;
      escaped = text[at] == '\\' && !escaped;
      continue;
    }
    const size_t number = ParseInteger(text.substr(at + 1, end - at - 1)).value_or(0);
    if (number < 1 || number > arguments) {
      compiler.Refuse(place, fmt::format("the format has {}, but there is no such <arg>", text.substr(at, end - at)),
                      "add it to <args>");
    }
    format.back().argument = number - 1;
    format.back().in_quotes = in_quotes;
    format.emplace_back();
    at = end - 1;
  }
  return format;
}

bool HoldsXml(const Property& value) { return value.type == Property::Type::kXml || IsXml(value.text); }

class PayloadFactory {
 public:
  PayloadFactory(const Element& element, Compiler& compiler) : place_(element.place) {
    compiler.Allow(element, {"media-type", "template-type"}, {"format", "args"});
    compiler.Choice(element, "template-type", {"default"});
    const std::string_view media = compiler.Choice(element, "media-type", {"xml", "json", "text"});
    type_ = media == "xml" ? Body::Type::kXml : media == "json" ? Body::Type::kJson : Body::Type::kText;
    if (const Element* args = element.Child("args")) {
      compiler.Allow(*args, {}, {"arg"});
      for (const Element& arg : args->children) AddArgument(arg, compiler);
    }
    const Element* format = compiler.RequiredChild(element, "format");
    if (format == nullptr) return;
    compiler.AllowAttributes(*format, {"key"});
    const auto parse = [&compiler, count = arguments_.size(), format](std::string_view text) {
      return ParseFormat(IsXml(text) ? Unindented(Trim(text)) : std::string(text), count, format->place, compiler);
    };
    if (format->Find("key") != nullptr) {
      format_ =
          compiler.Keyed<Format>(*format, [parse, &compiler](auto& key) { return parse(compiler.Resource(key)); });
    } else {
      format_ = [only = parse(format->Content())](Message&) -> const Format& { return only; };
    }
  }

  bool operator()(Message& message) {
    payload_.clear();
    for (const Piece& piece : format_(message)) {
      payload_ += piece.text;
      if (!piece.argument) continue;
      const Argument& argument = arguments_[*piece.argument];
      const Property value = argument.value.Evaluate(message).value_or(Property());
      if (type_ == Body::Type::kJson) {
        AppendToJson(value, argument.literal || piece.in_quotes, message.arena());
      } else {
        payload_ += type_ == Body::Type::kXml ? AsXml(value, argument) : value.text;
      }
    }
    try {
      Deliver(Trim(payload_), message);
    } catch (const Error& error) {
      RaiseFault(place_, fmt::format("the payload {} is malformed: {}", Quoted(Trim(payload_)), error.what()));
    }
    return true;
  }

 private:
  struct Argument {
    Expression value;
    bool literal;
  };

  void AddArgument(const Element& arg, Compiler& compiler) {
    compiler.Allow(arg, {"value", "expression", "evaluator", "literal", "deepCheck"});
    Expression value = compiler.ValueOrExpression(arg);
    // WSO2 escapes a fixed text for XML, whatever the media type.
    if (Arena arena; value.constant() && type_ != Body::Type::kXml) {
      const std::string& text = value.constant()->text;
      if (!IsXml(text) && !IsJsonContainer(text, arena)) value = Expression({EscapeXml(text)});
    }
    arguments_.push_back({std::move(value), arg.IsTrue("literal")});
  }

  // Only a whole, valid value goes in raw, so that text from a record can never add members.
  void AppendToJson(const Property& value, bool as_text, Arena& arena) {
    if (!as_text && (value.type == Property::Type::kJson || IsJsonContainer(value.text, arena))) {
      payload_ += value.text;
    } else if (!as_text && HoldsXml(value)) {
      const XmlDocument holder = ParseXmlContent(WithoutDeclaration(value.text));
      payload_ += XmlAsJson(ChildElements(RootOf(holder))).ToJson();
    } else {
      thread_local Buffer quoted;
      quoted.Clear();
      AppendJsonString(value.text, quoted);
      payload_ += quoted.view().substr(1, quoted.size() - 2);
    }
  }

  static std::string AsXml(const Property& value, const Argument& argument) {
    if (argument.literal) return EscapeXml(value.text);
    if (argument.value.json() && value.type == Property::Type::kJson) return JsonAsXmlContent(Value::Parse(value.text));
    return HoldsXml(value) ? std::string(WithoutDeclaration(value.text)) : EscapeXml(value.text);
  }

  void Deliver(std::string_view payload, Message& message) const {
    if (type_ == Body::Type::kJson) ParseJson(payload, message.arena());
    if (type_ != Body::Type::kXml) return message.SetPayload(type_, payload);
    const XmlDocument document = ParseXml(payload);
    message.SetPayload(type_, "");
    message.SetDocument(RootOf(document));
  }

  Place place_;
  Body::Type type_;
  std::vector<Argument> arguments_;
  std::function<const Format&(Message&)> format_;
  std::string payload_;
};

}  // namespace

Mediator CompilePayloadFactory(const Element& element, Compiler& compiler) { return PayloadFactory(element, compiler); }

}  // namespace millrace::wso2
