#pragma once

#include <string>
#include <string_view>

namespace millrace::wso2 {

// The charset parameter of a Content-Type; empty if it has none.
std::string CharsetOf(std::string_view content_type);

// An empty charset is UTF-8. A byte-order mark is dropped. Throws Fault::kBadRecord if the bytes are not valid.
std::string DecodeText(std::string_view bytes, const std::string& charset);

}  // namespace millrace::wso2
