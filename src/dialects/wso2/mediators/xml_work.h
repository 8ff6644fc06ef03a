#pragma once

// What the xslt and validate mediators have in common.

#include <optional>

#include "dialects/wso2/mediators/compiler.h"

namespace millrace::wso2 {

// The documents that an element's <resource location key> children let a stylesheet or a schema import.
XmlSandbox::Documents ResourcesOf(const Element& element, Compiler& compiler);

// The element that `source` selects, or else the first of the body. Raises a fault if there is none.
XmlNode* SourceElement(const std::optional<Expression>& source, Message& message, const Place& place);

}  // namespace millrace::wso2
