#pragma once

#include <string_view>

#include "dialects/gingester/template/scanner.h"
#include "expr/node.h"

namespace millrace::gingester {

// Reads one of FreeMarker's expressions. With `in_tag`, a ">" outside brackets ends it. Throws Fault::kUsage.
expr::NodePtr ParseExpression(Scanner& scanner, bool in_tag);

// A string literal that has interpolations in it. It is a template of its own, so template.cc defines this.
expr::NodePtr ParseInterpolated(std::string_view text, Template::Syntax syntax);

}  // namespace millrace::gingester
