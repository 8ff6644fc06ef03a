#pragma once

// JSON as XML and back, by Synapse's convention: members are elements, and an array repeats the element of its name.

#include <string>
#include <vector>

#include "data/value.h"
#include "xml/document.h"

namespace millrace::wso2 {

// One <jsonObject>, <jsonArray> or <jsonValue>.
std::string JsonAsXml(const Value& json);

// What would be inside that element.
std::string JsonAsXmlContent(const Value& json);

// An object with a member for each name. One of the three elements above gives the value that it stands for. Text that
// looks like a number or a boolean becomes one, attributes become members named "@name", and empty elements null.
Value XmlAsJson(const std::vector<XmlNode*>& elements);

bool StandsForJson(const XmlNode* element);

}  // namespace millrace::wso2
