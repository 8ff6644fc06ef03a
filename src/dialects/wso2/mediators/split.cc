// The mediators that run a sequence on each element of the body.

#include <fmt/core.h>

#include <algorithm>

#include "data/json.h"
#include "dialects/wso2/mediators/catalog.h"
#include "dialects/wso2/mediators/part.h"

namespace millrace::wso2 {
namespace {

std::vector<Cell> SelectItems(const JsonQuery& query, Message& message, Arena& arena, const Place& place) {
  const Cell array = query.Select(message, arena);
  if (!array.is_array()) RaiseFault(place, "the expression does not give an array");
  std::vector<Cell> items;
  for (JsonCursor item(array, arena); item.Next();) items.push_back(item.value());
  return items;
}

std::vector<XmlNode*> SelectElements(const XPath& xpath, Message& message, const Place& place) {
  std::vector<XmlNode*> elements = xpath.Select(message);
  if (!std::ranges::all_of(elements, IsElement)) RaiseFault(place, "the expression must select elements");
  return elements;
}

// The sequence that `holder` names or holds.
Mediator HeldSequence(const Element& holder, Compiler& compiler) {
  if (const ConfigNode* name = holder.Find("sequence")) return std::cref(compiler.Sequence(*name));
  const Element* sequence = compiler.RequiredChild(holder, "sequence");
  return sequence == nullptr ? Mediator() : CompileSequenceCall(*sequence, compiler);
}

class Foreach {
 public:
  Foreach(const Element& element, Compiler& compiler)
      : place_(element.place),
        elements_(compiler.Compile(element, "expression")),
        counter_(element.Attribute("id").empty() ? "FOREACH_COUNTER" : element.Attribute("id") + "_FOREACH_COUNTER"),
        sequence_(HeldSequence(element, compiler)) {
    compiler.Allow(element, {"expression", "id", "sequence"}, {"sequence"});
  }

  bool operator()(Message& message) const {
    elements_.json() ? OverJson(*elements_.json(), message) : OverXml(*elements_.xpath(), message);
    return true;
  }

 private:
  // False if the sequence stopped. The elements after that stay as they are.
  bool Visit(size_t index, Body::Type type, std::string_view element, Message& message) const {
    message.SetBody(type, element);
    message.properties().Set(counter_, {std::to_string(index), Property::Type::kNumber});
    return sequence_(message);
  }

  void OverJson(const JsonQuery& query, Message& message) const {
    Arena arena;
    const Body original = message.body();
    std::vector<Cell> items = SelectItems(query, message, arena, place_);
    bool go_on = true;
    for (size_t i = 0; go_on && i < items.size(); ++i) {
      go_on = Visit(i, Body::Type::kJson, JsonText(items[i]), message);
      items[i] = PartAsJson(BodyPart(message), arena, /*parse_text=*/false);
    }
    message.SetBody(original.type, original.text);
    if (query.path().is_definite()) {
      JsonBuilder array;
      array.StartArray();
      for (const Cell item : items) array.Add(item);
      items = {array.Finish(arena)};
    }
    size_t next = 0;
    query.Edit(message, arena, [&](Cell old) { return next < items.size() ? items[next++] : old; });
  }

  void OverXml(const XPath& xpath, Message& message) const {
    Message original = message;
    const std::vector<XmlNode*> elements = SelectElements(xpath, original, place_);
    std::vector<XmlNode*> visited;
    bool go_on = true;
    for (size_t i = 0; go_on && i < elements.size(); ++i) {
      go_on = Visit(i, Body::Type::kXml, ToXml(elements[i]), message);
      InsertXmlAfter(elements[i], ToXml(ChildElements(message.SoapBody())));
      visited.push_back(elements[i]);
    }
    RemoveNodes(visited);
    original.TakeEdits();
    message.SetBody(original.body().type, original.body().text);
  }

  Place place_;
  Expression elements_;
  std::string counter_;
  Mediator sequence_;
};

class Iterate {
 public:
  Iterate(const Element& element, Compiler& compiler)
      : place_(element.place),
        elements_(compiler.Compile(element, "expression")),
        position_(element.Attribute("id").empty() ? "messageSequence" : "messageSequence." + element.Attribute("id")),
        continues_(element.IsTrue("continueParent")) {
    compiler.Allow(element, {"expression", "id", "sequential", "continueParent", "preservePayload", "attachPath"},
                   {"target"});
    if (element.IsTrue("preservePayload")) {
      attach_ = compiler.Compile(element, "attachPath");
      if (attach_->json().has_value() != elements_.json().has_value()) {
        compiler.Refuse(place_, "attachPath and expression must both be json-eval, or both be XPath");
      }
    }
    const Element* target = compiler.RequiredChild(element, "target");
    if (target == nullptr) return;
    compiler.Allow(*target, {"sequence", "endpoint"}, {"sequence", "endpoint"});
    const auto has = [&](std::string_view name) { return target->Find(name) || target->Child(name); };
    sequence_ =
        has("endpoint") && !has("sequence") ? CompileCallTo(*target, compiler) : HeldSequence(*target, compiler);
  }

  // A copy that fails makes the whole message count as failed, but stops neither it nor the other copies.
  bool operator()(Message& message) const {
    const std::vector<Property> parts = Parts(message);
    Message blank = message;
    if (!attach_) {
      blank.SetBody(Body::Type::kEmpty, "");
    } else if (elements_.xpath()) {
      RemoveNodes(elements_.xpath()->Select(blank));
      blank.TakeEdits();
    }
    for (size_t i = 0; i < parts.size(); ++i) {
      Message copy = blank;
      copy.Identify(message.fingerprint(), ++message.calls);
      copy.properties().SetText(position_, fmt::format("{}/{}", i, parts.size()));
      Attach(parts[i], copy);
      Mediate(sequence_, copy);
      if (!message.failure) message.failure = copy.failure;
      message.met_outage |= copy.met_outage;
    }
    return continues_;
  }

 private:
  std::vector<Property> Parts(Message& message) const {
    std::vector<Property> parts;
    if (const auto& query = elements_.json()) {
      Arena arena;
      for (const Cell item : SelectItems(*query, message, arena, place_)) {
        parts.push_back({JsonText(item), Property::Type::kJson});
      }
    } else {
      for (const XmlNode* element : SelectElements(*elements_.xpath(), message, place_)) {
        parts.push_back({ToXml(element), Property::Type::kXml});
      }
    }
    return parts;
  }

  void Attach(const Property& part, Message& copy) const {
    const bool is_json = part.type == Property::Type::kJson;
    if (!attach_) return copy.SetBody(is_json ? Body::Type::kJson : Body::Type::kXml, part.text);
    PlaceAt(part, *attach_, is_json ? Placement::kReplace : Placement::kChild, copy, place_);
  }

  Place place_;
  Expression elements_;
  std::string position_;
  bool continues_;
  std::optional<Expression> attach_;
  Mediator sequence_;
};

}  // namespace

Mediator CompileForeach(const Element& element, Compiler& compiler) { return Foreach(element, compiler); }

Mediator CompileIterate(const Element& element, Compiler& compiler) { return Iterate(element, compiler); }

}  // namespace millrace::wso2
