#include "storage/uri.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "storage/path.h"

namespace millrace {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr const char* kShapeHint = "write scheme://user@host:port/path; a / in a user or a password is %2F";

bool IsAlphanumericOr(char c, std::string_view others) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || others.find(c) != kNone;
}

bool IsMadeOf(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) { return IsAlphanumericOr(c, others); });
}

std::string DecodePart(std::string_view text) {
  std::string decoded = PercentDecode(text);
  if (decoded.find('\0') != kNone) throw Error(Fault::kUsage, "a URI cannot hold %00", "write a percent sign as %25");
  return decoded;
}

void ParseHostAndPort(std::string_view text, ParsedUri& uri) {
  const bool bracketed = text.starts_with('[') && text.find(']') != kNone;
  const size_t end = bracketed ? text.find(']') + 1 : std::min(text.find(':'), text.size());
  uri.host = AsciiLower(bracketed ? PercentDecode(text.substr(1, end - 2)) : text.substr(0, end));
  if (!IsMadeOf(uri.host, bracketed ? ":.%" : "-._") || uri.host.starts_with('-')) {
    throw Error(Fault::kUsage, "the URI names no valid host", kShapeHint);
  }
  if (end == text.size() || text.substr(end) == ":") return;
  const int64_t port = text[end] == ':' ? ParseInteger(text.substr(end + 1)).value_or(0) : 0;
  if (port < 1 || port > 65535) throw Error(Fault::kUsage, "the port is not a number from 1 to 65535", kShapeHint);
  uri.port = static_cast<int>(port);
}

// Whatever stands between the first colon and the last "@".
void RegisterPassword(std::string_view text) {
  const size_t colon = text.find(':');
  const size_t at = text.rfind('@');
  if (at == kNone || colon > at) return;
  const std::string_view password = text.substr(colon + 1, at - colon - 1);
  RegisterSecret(std::string(password));
  RegisterSecret(PercentDecode(password));
}

}  // namespace

bool IsUri(std::string_view text) {
  const size_t end = text.find("://");
  return end != kNone && IsMadeOf(text.substr(0, end), "+-.:");
}

ParsedUri ParseAuthority(std::string_view text) {
  RegisterPassword(text);
  ParsedUri uri;
  if (const size_t at = text.rfind('@'); at != kNone) {
    const size_t colon = std::min(text.find(':'), at);
    uri.user = DecodePart(text.substr(0, colon));
    if (colon < at) uri.password = DecodePart(text.substr(colon + 1, at - colon - 1));
    text.remove_prefix(at + 1);
  }
  ParseHostAndPort(text, uri);
  return uri;
}

ParsedUri ParseUri(std::string_view text) {
  if (!IsUri(text)) throw Error(Fault::kUsage, "this is not a URI", kShapeHint);
  const std::string_view scheme = text.substr(0, text.find("://"));
  const std::string_view rest = text.substr(scheme.size() + 3);
  const size_t slash = std::min(rest.find('/'), rest.size());
  ParsedUri uri;
  try {
    uri = ParseAuthority(rest.substr(0, slash));
  } catch (const Error&) {
    RegisterPassword(rest);  // The likely cause is a slash in the password.
    throw;
  }
  uri.scheme = AsciiLower(scheme);
  const std::string path = DecodePart(rest.substr(slash));
  uri.path = AbsolutePath("/", path);
  if (path.starts_with("/~/") && !(uri.path + "/").starts_with("/~/")) {
    throw Error(Fault::kUsage, "the path climbs out of the login folder", "write it as an absolute path");
  }
  return uri;
}

std::string HostAndPort(std::string_view host, int port) {
  const std::string name = host.find(':') == kNone ? std::string(host) : fmt::format("[{}]", PercentEncode(host, ":"));
  return port == 0 ? name : fmt::format("{}:{}", name, port);
}

}  // namespace millrace
