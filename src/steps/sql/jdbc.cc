#include "steps/sql/jdbc.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "net/percent.h"

namespace millrace {
namespace {

// The driver's parameters that libpq has too, by libpq's name.
const std::map<std::string_view, std::string_view>& SharedParameters() {
  static const std::map<std::string_view, std::string_view> names{
      {"user", "user"},       {"password", "password"},       {"options", "options"},
      {"sslmode", "sslmode"}, {"sslrootcert", "sslrootcert"}, {"connectTimeout", "connect_timeout"},
  };
  return names;
}

}  // namespace

JdbcSource TranslateJdbcUrl(std::string_view url, const std::string& user, const std::string& password) {
  RegisterSecret(password);
  if (url.starts_with("jdbc:sqlite:") && url.find('?') == std::string_view::npos) return {std::string(url.substr(5))};
  constexpr std::string_view kPostgres = "jdbc:postgresql:";
  if (!url.starts_with(kPostgres)) {
    throw Error(Fault::kUsage, "only PostgreSQL and SQLite are supported",
                "jdbc:postgresql://host/database or jdbc:sqlite:path/to/file.db");
  }
  url.remove_prefix(kPostgres.size());
  const size_t query = std::min(url.find('?'), url.size());
  JdbcSource source{.is_postgres = true};
  std::map<std::string_view, std::string> parameters;
  if (!user.empty()) parameters["user"] = PercentEncode(user);
  if (!password.empty()) parameters["password"] = PercentEncode(password);
  std::string search_path;
  for (const std::string_view pair : Split(url.substr(std::min(query + 1, url.size())), '&')) {
    const std::string_view name = pair.substr(0, pair.find('='));
    const std::string value = ReplaceAll(pair.substr(std::min(name.size() + 1, pair.size())), "+", "%20");
    if (const auto shared = SharedParameters().find(name); shared != SharedParameters().end()) {
      parameters[shared->second] = ReplaceAll(value, "=", "%3D");
    } else if (name == "ssl") {
      if (value != "false") parameters.try_emplace("sslmode", "verify-full");
    } else if (name == "currentSchema") {
      search_path = "%20-csearch_path%3D" + ReplaceAll(value, "%20", "%5C%20");
    } else if (name == "stringtype") {
      source.untyped_strings = value == "unspecified";
    } else if (!name.empty()) {
      throw Error(Fault::kUsage, fmt::format("the URL's parameter {} is not supported", Quoted(name)), "remove it");
    }
  }
  if (!search_path.empty()) parameters["options"] += search_path;

  source.url = fmt::format("postgresql:{}{}", url.starts_with("//") ? "" : "//localhost/", url.substr(0, query));
  char separator = '?';
  for (const auto& [name, value] : parameters)
    source.url += fmt::format("{}{}={}", std::exchange(separator, '&'), name, value);
  return source;
}

size_t SqlTokenSize(std::string_view sql, char previous) {
  const auto through = [&](std::string_view closing, size_t from) {
    const size_t found = sql.find(closing, from);
    return found == std::string_view::npos ? sql.size() : found + closing.size();
  };
  const bool in_word = std::isalnum(static_cast<unsigned char>(previous)) != 0 || previous == '_';
  if (sql.starts_with("--")) return through("\n", 2);
  if (sql.starts_with("/*")) return through("*/", 2);
  if (sql[0] == '\'' || sql[0] == '"') return through(sql.substr(0, 1), 1);
  if (!in_word && EqualsIgnoringCase(sql.substr(0, 2), "e'")) {
    size_t end = 2;
    while (end < sql.size() && (sql[end] != '\'' || sql.substr(end).starts_with("''")))
      end += sql[end] == '\\' || sql[end] == '\'' ? 2 : 1;
    return std::min(end + 1, sql.size());
  }
  if (!in_word && sql[0] == '$') {
    const std::string_view tag = sql.substr(0, through("$", 1));
    const auto fits = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_' || byte == '$'; };
    if (std::ranges::all_of(tag, fits)) return through(tag, tag.size());
  }
  return 1;
}

}  // namespace millrace
