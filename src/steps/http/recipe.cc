#include "steps/http/recipe.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/log.h"
#include "base/text.h"
#include "steps/chunks.h"

namespace millrace {
namespace {

struct FormatName {
  std::string_view name;
  BodyFormat format;
  std::string_view content_type;
};

constexpr std::array<FormatName, 4> kFormats{{
    {"json", BodyFormat::kJson, "application/json"},
    {"jsonl", BodyFormat::kJsonLines, "application/x-ndjson"},
    {"csv", BodyFormat::kCsv, "text/csv; charset=utf-8"},
    {"text", BodyFormat::kText, "text/plain; charset=utf-8"},
}};

// Reports a request that could never be sent.
void CheckAt(const Place& place, const HttpRequest& request, Problems& problems) {
  try {
    CheckRequest(request);
  } catch (const Error& error) {
    problems.Add(place, error.what(), error.hint());
  }
}

void CheckHeaderAt(const Place& place, HttpHeader header, Problems& problems) {
  CheckAt(place, {.url = "http://localhost/", .headers = {std::move(header)}}, problems);
}

// A webhook's path is its password. A long part that the flow file does not spell out came from ${env:} or ${file:}.
void RegisterSecretsInPath(const ConfigNode& url) {
  constexpr size_t kShortestToken = 16;
  if (!url.place.file) return;
  const auto parts = Split(std::string_view(url.text).substr(0, url.text.find('?')), '/');
  for (size_t i = 3; i < parts.size(); ++i) {  // After "https:", "" and the host.
    if (parts[i].size() >= kShortestToken && url.place.file->text.find(parts[i]) == std::string::npos) {
      RegisterSecret(std::string(parts[i]));
    }
  }
}

bool NamesACredential(std::string_view lower_case_header) {
  return std::ranges::any_of(std::array{"auth", "key", "token", "secret", "cookie"},
                             [&](const char* word) { return lower_case_header.find(word) != std::string_view::npos; });
}

// A record must not choose the server, which is sent the flow's credentials.
Template ReadUrl(const Settings& settings) {
  const size_t mistakes = settings.problems().size();
  const ConfigNode node = settings.Node("url");
  if (!settings.Has("url")) return {};
  RegisterSecretsInPath(node);
  Template url = Template::Compile(node, Template::Escaping::kUrlComponent, settings.problems());
  if (settings.problems().size() > mistakes) return url;
  const std::string prefix = AsciiLower(url.prefix());
  if (!prefix.starts_with("http://") && !prefix.starts_with("https://")) {
    settings.Refuse("url", "url must start with https:// or http://", "https://shop.example/orders");
  } else if (!url.is_constant() && prefix.find_first_of("/?", prefix.find("://") + 3) == std::string::npos) {
    settings.Refuse("url", "a record cannot choose the host or the port", "put ${...} in the path or the query only");
  } else {
    CheckAt(node.place, {.url = url.prefix()}, settings.problems());
  }
  return url;
}

void ReadHeaders(const Settings& settings, RequestRecipe& recipe) {
  Problems& problems = settings.problems();
  for (const ConfigNode& entry : settings.Node("headers").children) {
    const std::string name = AsciiLower(entry.key);
    if (entry.type != ConfigNode::Type::kScalar) {
      problems.Add(entry.place, fmt::format("the header {} must be text", Quoted(entry.key)), "put it in quotes");
    } else if (name == "content-length" || name == "transfer-encoding") {
      problems.Add(entry.key_place, fmt::format("{} follows from the body", entry.key), "remove it");
    } else {
      const Template value = Template::Compile(entry, Template::Escaping::kHeaderValue, problems);
      if (NamesACredential(name)) RegisterSecret(std::string(Split(entry.text, ' ').back()));  // After any "Bearer".
      CheckHeaderAt(entry.key_place, {entry.key, value.prefix()}, problems);
      recipe.headers.push_back({entry.key, value});
    }
  }
}

std::optional<std::string> ReadAuthorization(const Settings& settings) {
  if (settings.Has("bearer") && (settings.Has("user") || settings.Has("password"))) {
    settings.Refuse("bearer", "bearer does not go with user and password", "keep one way to log in");
  } else if (settings.Has("password") && !settings.Has("user")) {
    settings.Refuse("password", "password needs a user", "add user");
  } else if (settings.Text("user").find(':') != std::string::npos) {
    settings.Refuse("user", "basic authentication allows no colon in a user's name", "give the password as password");
  } else if (settings.Has("bearer")) {
    CheckHeaderAt(settings.Node("bearer").place, {"Authorization", settings.Text("bearer")}, settings.problems());
    return "Bearer " + settings.Text("bearer");
  } else if (settings.Has("user")) {
    const std::string login = Base64(settings.Text("user") + ":" + settings.Text("password"));
    RegisterSecret(login);
    return "Basic " + login;
  }
  return std::nullopt;
}

}  // namespace

RequestRecipe ReadRequestRecipe(const Settings& settings, const std::string& node) {
  RequestRecipe recipe{
      .node = node, .method = settings.Text("method"), .url = ReadUrl(settings), .chunk = ReadChunkSize(settings)};
  ReadHeaders(settings, recipe);
  const auto has_header = [&](std::string_view name) {
    return std::ranges::any_of(recipe.headers,
                               [&](const auto& header) { return EqualsIgnoringCase(header.name, name); });
  };
  recipe.adds_key = !has_header("Idempotency-Key");
  if (const auto authorization = ReadAuthorization(settings)) {
    if (has_header("Authorization")) settings.Refuse("headers", "Authorization is given twice", "remove the header");
    recipe.fixed_headers.push_back({"Authorization", *authorization});
  }

  if (settings.Has("body")) recipe.body = Expression::Compile(settings.Node("body"), settings.problems());
  if ((recipe.method != "GET" && recipe.method != "DELETE") || recipe.body || settings.Has("format")) {
    const FormatName& format = *std::ranges::find(kFormats, settings.Text("format"), &FormatName::name);
    recipe.format = format.format;
    if (!has_header("Content-Type")) recipe.fixed_headers.push_back({"Content-Type", std::string(format.content_type)});
  } else if (recipe.chunk > 0) {
    settings.Refuse("chunk", fmt::format("a {} has no body to hold a chunk", recipe.method), "add format: json");
  }
  return recipe;
}

}  // namespace millrace
