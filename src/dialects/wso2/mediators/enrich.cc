#include <fmt/core.h>

#include "base/text.h"
#include "data/json.h"
#include "dialects/wso2/mediators/catalog.h"
#include "dialects/wso2/mediators/part.h"

namespace millrace::wso2 {
namespace {

using Source = std::function<Property(Message&)>;
using Target = std::function<void(const Property&, Message&)>;

void RemoveSelected(const Expression& selection, Message& message) {
  if (selection.json()) {
    Arena arena;
    selection.json()->Edit(message, arena, [](Cell) { return Cell::Absent(); });
  } else {
    RemoveNodes(selection.xpath()->Select(message));
    message.TakeEdits();
  }
}

Property InlinePart(std::string_view text) {
  if (IsXml(text)) return {Unindented(Trim(text)), Property::Type::kXml};
  Arena arena;
  const std::optional<Cell> json = TryParseJson(text, arena);
  return json ? PropertyOf(*json) : Property{std::string(Trim(text))};
}

Source CompileInlineSource(const Element& source, Compiler& compiler) {
  if (source.Find("key") != nullptr) {
    return compiler.Keyed<Property>(source, [&compiler](auto& key) { return InlinePart(compiler.Resource(key)); });
  }
  static const Regex embedded(R"(\{(json-eval\(|get-property\(|\$\w+:|//))");
  if (embedded.Search(source.Content())) {
    compiler.Refuse(source.place, "expressions inside an inline source are not supported", "<payloadFactory>");
  }
  return [part = InlinePart(source.Content())](Message&) { return part; };
}

Source CompileSource(const Element& source, bool to_property, Compiler& compiler) {
  const std::string_view type = compiler.Choice(source, "type", {"custom", "body", "envelope", "property", "inline"});
  if (type == "inline") return CompileInlineSource(source, compiler);
  if (type == "body") return BodyPart;
  if (type == "envelope") return [](Message& message) { return Property{message.EnvelopeXml(), Property::Type::kXml}; };
  if (type == "property") {
    return [name = compiler.Required(source, "property").text, &source](Message& message) {
      const Property* found = message.properties().Find(name);
      if (found == nullptr) RaiseFault(source.place, fmt::format("the property {} is not set", name));
      return *found;
    };
  }
  const Expression selection = compiler.Compile(source, "xpath");
  const bool moves = compiler.Choice(source, "clone", {"true", "false"}) == "false";
  return [selection, moves, to_property, &source](Message& message) {
    Property part = SelectedPart(selection, message, source.place);
    // An element leaves its place only when it gets another.
    if (moves && (selection.json() || (part.type == Property::Type::kXml && !to_property))) {
      RemoveSelected(selection, message);
    }
    return part;
  };
}

Target BodyTarget(Placement placement, const Place& place) {
  return [placement, place, root = JsonQuery("$")](const Property& part, Message& message) {
    if (placement == Placement::kReplace || message.body().type == Body::Type::kEmpty) {
      return ReplaceBody(part, message);
    }
    if (message.body().type != Body::Type::kJson) {
      return PlaceInXml(part, ChildElements(message.SoapBody()), placement, message, place);
    }
    Arena arena;
    root.Edit(message, arena, [&](Cell body) { return WithChild(body, PartAsJson(part, arena, false), arena, place); });
  };
}

Target PropertyTarget(const std::string& name, Placement placement, const Place& place) {
  return [name, placement, place](const Property& part, Message& message) {
    const Property* old = message.properties().Find(name);
    if (placement == Placement::kReplace || old == nullptr) return message.properties().Set(name, part);
    if (old->type != Property::Type::kXml) {
      Arena arena;
      const Cell joined = WithChild(PartAsJson(*old, arena, true), PartAsJson(part, arena, false), arena, place);
      return message.properties().Set(name, PropertyOf(joined));
    }
    Message holder;
    holder.SetBody(Body::Type::kXml, old->text);
    PlaceInXml(part, ChildElements(holder.SoapBody()), placement, holder, place);
    message.properties().Set(name, {holder.body().text, Property::Type::kXml});
  };
}

Target KeyTarget(const Element& target, Compiler& compiler) {
  const Expression path = compiler.Compile(target, "xpath");
  const auto parent = path.json() ? path.json()->SplitOffKey() : std::nullopt;
  if (!parent) compiler.Refuse(target.place, "this target needs a path that ends in a key", "json-eval($.old_name)");
  return [parent](const Property& name, Message& message) {
    Arena arena;
    parent->first.Edit(message, arena, [&](Cell object) {
      if (!object.is_object()) return object;
      JsonBuilder renamed;
      renamed.StartObject();
      for (JsonCursor member(object, arena); member.Next();) {
        renamed.Add(member.name() == parent->second ? std::string_view(name.text) : member.name(), member.value());
      }
      return renamed.Finish(arena);
    });
  };
}

Target CompileTarget(const Element& target, std::string_view type, Placement placement, Compiler& compiler) {
  if (type == "key") return KeyTarget(target, compiler);
  if (type == "body") return BodyTarget(placement, target.place);
  if (type == "envelope") return ReplaceBody;
  if (type == "property") return PropertyTarget(compiler.Required(target, "property").text, placement, target.place);
  return [path = compiler.Compile(target, "xpath"), placement, &target](const Property& part, Message& message) {
    PlaceAt(part, path, placement, message, target.place);
  };
}

// The source lists what to remove from the target: json-eval($.a,$.b), or an XPath.
Mediator CompileRemoval(const Element& source, const Element& target, std::string_view type, Compiler& compiler) {
  static const Regex json_eval(R"((?s)\s*json-eval\((.*)\)\s*)");
  static const Regex path(R"(\$((?:[^,\[]|\[[^\]]*\])*))");
  const ConfigNode listed = compiler.Required(source, "xpath");
  const std::string root = type == "property" ? "$ctx:" + compiler.Required(target, "property").text : "$";
  std::vector<Expression> selections;
  if (Regex::Groups parts; json_eval.Matches(listed.text, &parts)) {
    for (std::string_view rest = parts[1]; path.Search(rest, &parts); rest = {parts[0].end(), rest.end()}) {
      selections.emplace_back(ConfigNode::Scalar(fmt::format("json-eval({}{})", root, parts[1]), listed.place), source,
                              compiler.project(), compiler.problems());
    }
  } else if (type != "property") {
    selections.push_back(compiler.Compile(source, "xpath"));
  }
  if (selections.empty()) compiler.Refuse(listed.place, "this names nothing to remove", "json-eval($.name)");
  return [selections = std::move(selections)](Message& message) {
    for (const Expression& selection : selections) RemoveSelected(selection, message);
    return true;
  };
}

}  // namespace

Mediator CompileEnrich(const Element& element, Compiler& compiler) {
  compiler.Allow(element, {}, {"source", "target"});
  const Element* source = compiler.RequiredChild(element, "source");
  const Element* target = compiler.RequiredChild(element, "target");
  if (source == nullptr || target == nullptr) return {};
  compiler.AllowAttributes(*source, {"type", "clone", "xpath", "property", "key"});
  compiler.Allow(*target, {"type", "action", "xpath", "property"});
  const std::string_view type = compiler.Choice(*target, "type", {"custom", "body", "envelope", "property", "key"});
  const std::string_view action = compiler.Choice(*target, "action", {"replace", "child", "sibling", "remove"});
  if (action == "remove") return CompileRemoval(*source, *target, type, compiler);
  const Placement placement = action == "child"     ? Placement::kChild
                              : action == "sibling" ? Placement::kSibling
                                                    : Placement::kReplace;
  return [take = CompileSource(*source, type == "property", compiler),
          put = CompileTarget(*target, type, placement, compiler)](Message& message) {
    put(take(message), message);
    return true;
  };
}

}  // namespace millrace::wso2
