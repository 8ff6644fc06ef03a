#pragma once

// Parts of a message, taken out of it and put back, for the mediators that have a source and a target.

#include <string_view>

#include "dialects/wso2/mediators/compiler.h"

namespace millrace::wso2 {

enum class Placement { kReplace, kChild, kSibling };

// The body: its JSON, its first element, or its text.
Property BodyPart(Message& message);

// What an expression selects, with elements whole. Throws Fault::kBadRecord if it selects nothing.
Property SelectedPart(const Expression& expression, Message& message, const Place& place);

// Text that is JSON counts as that JSON if `parse_text`; XML is converted.
Cell PartAsJson(const Property& part, Arena& arena, bool parse_text);

// `container` with `addition` as its last item, or with the members of `addition` if both are objects.
Cell WithChild(Cell container, Cell addition, Arena& arena, const Place& place);

// Makes the part the whole body, of the type that it looks like.
void ReplaceBody(const Property& part, Message& message);

// Puts the part at the first of `nodes`, which are in the message's envelope.
void PlaceInXml(const Property& part, const std::vector<XmlNode*>& nodes, Placement placement, Message& message,
                const Place& place);

// Puts the part where an expression points.
void PlaceAt(const Property& part, const Expression& target, Placement placement, Message& message, const Place& place);

}  // namespace millrace::wso2
