#pragma once

#include "dialects/gingester/transformer.h"

namespace millrace::gingester {

JsonPath ParseJsonPath(std::string_view text);  // With =~ in filters.
bool EndsInFunction(const JsonPath& path);

// The parameter `json`, rendered and parsed to a tree of its own for each item.
std::function<Json(V visit)> JsonTemplate(const Setup& setup);

// From canonical JSON.
Item JsonRecord(std::string_view json);

}  // namespace millrace::gingester
