#pragma once

// The languages that look into a document, which `input` gives. Whatever compiles throws Fault::kUsage.

#include <string_view>

#include "dialects/camel/language/language.h"
#include "xml/document.h"

namespace millrace::camel {

Formula CompileJsonPath(const Phrase& phrase);
Formula JsonPathOf(std::string_view path, Formula input);

Formula CompileXPath(const Phrase& phrase);
Formula XPathText(std::string_view path, Formula input);
XmlDocument AsXml(const Object& body);  // Raises a SAXParseException.

Formula Jq(std::string_view program, Formula input);

}  // namespace millrace::camel
