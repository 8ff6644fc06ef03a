#pragma once

// Any bytes as ASCII text, and back.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"

namespace millrace {

// Two for each byte, in lower case.
std::string HexDigits(std::span<const unsigned char> bytes);
std::string HexDigits(std::string_view bytes);

std::string Base64(std::string_view bytes);
void AppendBase64(std::string_view bytes, Buffer& out);
std::optional<std::string> FromBase64(std::string_view text);

}  // namespace millrace
