#include "sources/http_urls.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include "base/text.h"
#include "expr/regex.h"

namespace millrace {
namespace {

using Url = std::unique_ptr<CURLU, decltype(&curl_url_cleanup)>;

std::string PartOf(const Url& url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  curl_url_get(url.get(), part, &text, flags);
  const std::unique_ptr<char, decltype(&curl_free)> owned(text, &curl_free);
  return text == nullptr ? "" : text;
}

std::string ServerOf(const Url& url) {
  return AsciiLower(fmt::format("{}://{}:{}", PartOf(url, CURLUPART_SCHEME), PartOf(url, CURLUPART_HOST),
                                PartOf(url, CURLUPART_PORT, CURLU_DEFAULT_PORT)));
}

// Names such as page[number] are written both with and without percent signs.
bool IsNamed(std::string_view part, std::string_view name) {
  const std::string_view own = part.substr(0, part.find('='));
  return own == name || own == PercentEncode(name);
}

}  // namespace

std::vector<std::string_view> QueryParts(std::string_view url) {
  url = url.substr(0, url.find('#'));
  const size_t start = url.find('?');
  if (start == std::string_view::npos) return {};
  std::vector<std::string_view> parts = Split(url.substr(start + 1), '&');
  std::erase(parts, "");
  return parts;
}

std::optional<std::string_view> QueryValue(std::string_view url, std::string_view name) {
  for (const std::string_view part : QueryParts(url)) {
    if (IsNamed(part, name)) return part.substr(part.find('=') + 1);
  }
  return std::nullopt;
}

std::string WithQueryValue(std::string_view url, std::string_view name, std::string_view value) {
  std::vector<std::string_view> parts = QueryParts(url);
  std::erase_if(parts, [&](std::string_view part) { return IsNamed(part, name); });
  const std::string added = PercentEncode(name) + "=" + PercentEncode(value);
  parts.emplace_back(added);
  return fmt::format("{}?{}", url.substr(0, url.find_first_of("?#")), Join(parts, "&"));
}

std::optional<std::string> NextLink(const HttpResponse& response) {
  // RFC 8288: a URL may hold commas, a quoted parameter anything, and rel several names.
  static const Regex link(R"re(<([^>]*)>((?:[^,"]|"(?:[^"\\]|\\.)*")*))re");
  static const Regex quoted_other(R"re((?i);\s*(?!rel\s*=)[\w*-]+\s*=\s*"(?:[^"\\]|\\.)*")re");
  static const Regex is_next(R"re((?i);\s*rel\s*=\s*(?:"(?:[^"]*\s)?next(?:\s[^"]*)?"|next\s*(?:;|$)))re");
  for (const HttpHeader& header : response.headers) {
    if (!EqualsIgnoringCase(header.name, "Link")) continue;
    std::string_view rest = header.value;
    for (Regex::Groups found; link.Search(rest, &found);) {
      if (is_next.Search(quoted_other.Replace(found[2], ""))) return std::string(found[1]);
      rest.remove_prefix(found[0].data() + found[0].size() - rest.data());
    }
  }
  return std::nullopt;
}

std::string ResolveOnSameServer(const std::string& base, const std::string& link) {
  const Url url(curl_url(), &curl_url_cleanup);
  curl_url_set(url.get(), CURLUPART_URL, base.c_str(), 0);
  const std::string server = ServerOf(url);
  const std::string encoded = PercentEncode(link, "%:/?#[]@!$&'()*+,;=");
  if (curl_url_set(url.get(), CURLUPART_URL, encoded.c_str(), 0) != CURLUE_OK) {
    throw Error(Fault::kDenied, "the link to the next page is no URL",
                "if it is a token, name its parameter in cursor");
  }
  if (ServerOf(url) != server) {
    throw Error(Fault::kDenied,
                fmt::format("the next page is on {}, and the flow reads only {}", ServerOf(url), server),
                "give that server in uri, if it may have the flow's credentials");
  }
  return PartOf(url, CURLUPART_URL);
}

}  // namespace millrace
