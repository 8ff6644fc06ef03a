#include "storage/s3/signature.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/bytes.h"
#include "base/checksum.h"
#include "base/text.h"
#include "storage/utc.h"

namespace millrace {
namespace {

const unsigned char* Bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string Hmac(std::string_view key, std::string_view message) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Bytes(message), message.size(),
       reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  return digest;
}

std::string WithSingleSpaces(std::string_view value) {
  std::vector<std::string_view> words = Split(value, ' ');
  std::erase(words, std::string_view());
  return Join(words, " ");
}

}  // namespace

std::string CanonicalQuery(const std::map<std::string, std::string>& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters) {
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", PercentEncode(name), PercentEncode(value));
  }
  return query;
}

void SignRequest(HttpRequest& request, const AwsCredentials& credentials, const std::string& region, WallTime now) {
  if (credentials.access_key.empty()) return;
  const std::string_view url = std::string_view(request.url).substr(request.url.find("://") + 3);
  const std::string_view host = url.substr(0, url.find('/'));
  const std::vector<std::string_view> path_and_query = Split(url.substr(host.size()), '?');
  const std::string time = FormatUtc(now, "%Y%m%dT%H%M%SZ");
  const std::string body_hash = HexDigest("SHA256", request.body);

  request.headers.push_back({"host", std::string(host)});  // libcurl would leave out a default port.
  request.headers.push_back({"x-amz-content-sha256", body_hash});
  request.headers.push_back({"x-amz-date", time});
  if (!credentials.session_token.empty())
    request.headers.push_back({"x-amz-security-token", credentials.session_token});

  std::map<std::string, std::string> sorted;
  for (const auto& [name, value] : request.headers) sorted[AsciiLower(name)] = WithSingleSpaces(value);
  std::string lines;
  std::vector<std::string_view> names;
  for (const auto& [name, value] : sorted) {
    lines += fmt::format("{}:{}\n", name, value);
    names.push_back(name);
  }
  const std::string signed_names = Join(names, ";");
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, path_and_query[0],
                  path_and_query.size() > 1 ? path_and_query[1] : "", lines, signed_names, body_hash);

  const std::string scope = fmt::format("{}/{}/s3/aws4_request", time.substr(0, 8), region);
  std::string key = "AWS4" + credentials.secret_key;
  for (const std::string_view part : Split(scope, '/')) key = Hmac(key, part);
  const std::string signature =
      HexDigits(Hmac(key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, HexDigest("SHA256", canonical))));
  request.headers.push_back(
      {"authorization", fmt::format("AWS4-HMAC-SHA256 Credential={}/{},SignedHeaders={},Signature={}",
                                    credentials.access_key, scope, signed_names, signature)});
}

}  // namespace millrace
