#include "dialects/wso2/message/charset.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"
#include "expr/regex.h"
#include "format/charset.h"

namespace millrace::wso2 {

std::string CharsetOf(std::string_view content_type) {
  static const Regex parameter(R"((?i);\s*charset\s*=\s*"?([^";\s]+))");
  Regex::Groups found;
  return parameter.Search(content_type, &found) ? std::string(found[1]) : "";
}

std::string DecodeText(std::string_view bytes, const std::string& charset) {
  if (!charset.empty() && !IsKnownCharset(charset)) {
    throw Error(Fault::kBadRecord, "unknown charset " + Quoted(charset));
  }
  const std::string actual = CharsetOfFile(bytes, charset);
  Buffer text;
  if (Buffer widths; !actual.empty()) {
    Transcoder(actual).Decode(bytes, /*at_end=*/true, text, widths);
    bytes = text.view();
  }
  if (!IsUtf8(bytes)) {
    throw Error(Fault::kBadRecord, fmt::format("the text is not valid {}", actual.empty() ? "UTF-8" : actual),
                "name its charset in the content type");
  }
  return std::string(WithoutByteOrderMark(bytes));
}

}  // namespace millrace::wso2
