#pragma once

// What the dialects that come from the JVM need in order to use the SQL client.

#include <string>
#include <string_view>

namespace millrace {

struct JdbcSource {
  std::string url;
  bool is_postgres = false;
  bool untyped_strings = false;  // stringtype=unspecified
};

// Throws Fault::kUsage for another kind of database, or a parameter that has no counterpart.
JdbcSource TranslateJdbcUrl(std::string_view url, const std::string& user, const std::string& password);

// The length of the string, quoted name or comment that `sql` starts with, or else 1. `previous` comes before it.
size_t SqlTokenSize(std::string_view sql, char previous);

}  // namespace millrace
