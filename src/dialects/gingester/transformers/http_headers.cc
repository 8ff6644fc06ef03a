#include "dialects/gingester/transformers/http_headers.h"

#include <algorithm>

#include "base/text.h"

namespace millrace::gingester {

HeaderTemplates HeadersOf(const Setup& s) {
  HeaderTemplates headers;
  if (!s.Has("headers")) return headers;
  if (!s.Get("headers").is_object()) Refuse("headers must be an object");
  for (const auto& [name, value] : s.Get("headers").children()) {
    if (!IsHttpToken(name)) Refuse(Quoted(name) + " cannot be the name of a header");
    headers.emplace_back(name, Text(*value));
  }
  return headers;
}

void SetHeaders(const HeaderTemplates& templates, V v, std::vector<HttpHeader>& headers) {
  for (const auto& [name, text] : templates) {
    const std::string value = text(v);
    if (std::ranges::any_of(value, [](uint8_t byte) { return byte < ' ' && byte != '\t'; })) {
      Fail(fmt::format("the header {} cannot hold a line break or a control character", name));
    }
    std::erase_if(headers, [&](const HttpHeader& old) { return EqualsIgnoringCase(old.name, name); });
    headers.push_back({name, value});
  }
}

}  // namespace millrace::gingester
