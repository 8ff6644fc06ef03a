#pragma once

#include <string>
#include <utility>
#include <vector>

#include "dialects/gingester/transformer.h"
#include "net/http.h"

namespace millrace::gingester {

using HeaderTemplates = std::vector<std::pair<std::string, Text>>;

// The parameter `headers`, which may be left out. Throws Fault::kUsage.
HeaderTemplates HeadersOf(const Setup& s);

// Each replaces any of its name. Fails the item if a value has a control character.
void SetHeaders(const HeaderTemplates& templates, V v, std::vector<HttpHeader>& headers);

}  // namespace millrace::gingester
