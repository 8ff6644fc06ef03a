#pragma once

#include <string>
#include <string_view>

#include "net/percent.h"

namespace millrace {

// scheme://user:password@host:port/path, with its escapes decoded. There is no query: "?" and "#" are part of the path.
struct ParsedUri {
  std::string scheme;  // In lower case.
  std::string user;
  std::string password;
  std::string host;  // An IPv6 address has no brackets.
  int port = 0;      // 0 if it was left out.
  std::string path;  // Absolute and normalised.
};

// Whether `text` starts with "scheme://", and so is not a plain path.
bool IsUri(std::string_view text);

// Takes characters such as spaces as they are, and so a "%" that starts no escape. Registers the password as a secret,
// even if the rest is wrong. Throws Fault::kUsage.
ParsedUri ParseUri(std::string_view text);

// The same for "user:password@host:port" alone.
ParsedUri ParseAuthority(std::string_view text);

// "host:port", with brackets around an IPv6 address. Port 0 is left out.
std::string HostAndPort(std::string_view host, int port);

}  // namespace millrace
