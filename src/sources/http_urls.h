#pragma once

// What following pagination needs to know of URLs.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "net/http.h"

namespace millrace {

// The "name=value" parts of the query, as they are spelled.
std::vector<std::string_view> QueryParts(std::string_view url);

std::optional<std::string_view> QueryValue(std::string_view url, std::string_view name);  // Still encoded.
std::string WithQueryValue(std::string_view url, std::string_view name, std::string_view value);

// The target of the link with rel="next" in the Link headers.
std::optional<std::string> NextLink(const HttpResponse& response);

// `link` as an absolute URL. Throws Fault::kDenied unless it has the scheme, the host and the port of `base`.
std::string ResolveOnSameServer(const std::string& base, const std::string& link);

}  // namespace millrace
