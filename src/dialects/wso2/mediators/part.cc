#include "dialects/wso2/mediators/part.h"

#include <fmt/core.h>

#include "base/text.h"
#include "data/json.h"
#include "dialects/wso2/message/json_xml.h"

namespace millrace::wso2 {
namespace {

void PlaceInJson(const Property& part, const JsonQuery& target, Placement placement, Message& message,
                 const Place& place) {
  Arena arena;
  const Cell value = PartAsJson(part, arena, /*parse_text=*/false);
  const auto put = [&](Cell old) {
    return placement == Placement::kChild ? WithChild(old, value, arena, place) : value;
  };
  if (placement == Placement::kSibling) RaiseFault(place, "JSON has no siblings; add a child to the parent");
  if (target.Edit(message, arena, put) > 0) return;
  // A last key that is missing is added.
  const auto parent = target.SplitOffKey();
  const auto add = [&](Cell object) {
    JsonBuilder member;
    member.StartObject();
    member.Add(parent->second, value);
    return WithChild(object, member.Finish(arena), arena, place);
  };
  if (!parent || placement == Placement::kChild || parent->first.Edit(message, arena, add) == 0) {
    RaiseFault(place, "the target's path matches nothing");
  }
}

}  // namespace

Property BodyPart(Message& message) {
  const Body& body = message.body();
  if (body.type == Body::Type::kJson) return {body.text, Property::Type::kJson};
  if (body.type == Body::Type::kText || body.type == Body::Type::kEmpty) return {body.text};
  return {ToXml(ChildElements(message.SoapBody()).at(0)), Property::Type::kXml};
}

Property SelectedPart(const Expression& expression, Message& message, const Place& place) {
  Property part = expression.xpath() ? expression.xpath()->Extract(message) : *expression.Evaluate(message);
  if (!part.text.empty()) return part;
  Arena arena;
  const auto& json = expression.json();
  const bool found = json ? json->Select(message, arena).kind != Kind::kAbsent
                          : expression.xpath() && expression.Evaluate(message) && expression.Test(message);
  if (!found) RaiseFault(place, "the source matches nothing");
  return part;
}

Cell PartAsJson(const Property& part, Arena& arena, bool parse_text) {
  if (part.type == Property::Type::kXml) {
    return XmlAsJson(ChildElements(RootOf(ParseXmlContent(part.text)))).ToCell(arena);
  }
  const bool is_json = part.type != Property::Type::kText || parse_text || IsJsonContainer(part.text, arena);
  const std::optional<Cell> json = is_json ? TryParseJson(part.text, arena) : std::nullopt;
  return json ? *json : Cell::Copy(Kind::kText, part.text, arena);
}

Cell WithChild(Cell container, Cell addition, Arena& arena, const Place& place) {
  Value joined = Value::FromCell(container);
  const Value added = Value::FromCell(addition);
  if (container.is_array()) {
    joined.Append(added);
  } else if (container.is_object() && addition.is_object()) {
    for (const auto& [name, value] : added.members()) joined.Set(name, value);
  } else {
    RaiseFault(place, fmt::format("{} cannot be a child of {}", Quoted(addition.text()), Quoted(container.text())));
  }
  return joined.ToCell(arena);
}

void ReplaceBody(const Property& part, Message& message) {
  if (part.type == Property::Type::kXml || IsXml(part.text)) {
    const XmlDocument holder = ParseXmlContent(WithoutDeclaration(part.text));
    const std::vector<XmlNode*> elements = ChildElements(RootOf(holder));
    if (elements.size() == 1) return message.SetDocument(elements[0]);
    return message.SetBody(Body::Type::kXml, ToXml(elements));
  }
  message.SetPayload(TryParseJson(part.text, message.arena()) ? Body::Type::kJson : Body::Type::kText, part.text);
}

void PlaceInXml(const Property& part, const std::vector<XmlNode*>& nodes, Placement placement, Message& message,
                const Place& place) {
  if (nodes.empty()) RaiseFault(place, "the target matches nothing");
  XmlNode* node = nodes[0];
  const bool is_xml = part.type == Property::Type::kXml;
  const std::string xml = is_xml ? part.text : EscapeXml(part.text);
  if (placement == Placement::kReplace && !is_xml) {
    SetText(node, part.text);
  } else if (!IsElement(node)) {
    RaiseFault(place, "the target must be an element");
  } else if (placement == Placement::kChild) {
    AppendXml(node, xml);
  } else {
    InsertXmlAfter(node, xml);
    if (placement == Placement::kReplace) RemoveNodes({node});
  }
  message.TakeEdits();
}

void PlaceAt(const Property& part, const Expression& target, Placement placement, Message& message,
             const Place& place) {
  if (target.json()) return PlaceInJson(part, *target.json(), placement, message, place);
  PlaceInXml(part, target.xpath()->Select(message), placement, message, place);
}

}  // namespace millrace::wso2
