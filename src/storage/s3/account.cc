#include "storage/s3/account.h"

#include <fmt/core.h>

#include <cstdlib>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "storage/local.h"
#include "storage/transfer.h"
#include "storage/uri.h"

namespace millrace {
namespace {

using Profile = std::map<std::string, std::string>;

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string FirstOf(std::initializer_list<std::string> choices) {
  for (const std::string& choice : choices) {
    if (!choice.empty()) return choice;
  }
  return {};
}

// Lays one section of an INI file over `profile`. A missing file has no sections.
void ReadSection(const std::string& path, const std::string& section, Profile& profile) {
  constexpr size_t kLargestFile = 16 << 20;
  const Location file{MakeLocalStorage(), path};
  if (!file.storage->Stat(path)) return;
  const std::string content = ReadRange(file, 0, kLargestFile);
  bool inside = false;
  bool nested = false;  // Under a name with no value, such as "s3 =", indented lines belong to that name.
  for (const std::string_view raw : Split(WithoutByteOrderMark(content), '\n')) {
    const std::string_view line = Trim(raw);
    const size_t equals = line.find('=');
    if (line.starts_with('[')) {
      inside = Trim(line.substr(1, line.find(']') - 1)) == section;
      nested = false;
    } else if (inside && equals != std::string_view::npos && line.find_first_of("#;") != 0) {
      if (nested && raw.front() != line.front()) continue;
      const std::string_view value = Trim(line.substr(equals + 1));
      nested = value.empty();
      profile[AsciiLower(Trim(line.substr(0, equals)))] = value;
    }
  }
}

Profile ReadProfile(const Server& server, const std::string& name) {
  Profile profile;
  const std::string config = server.LocalFile(FirstOf({Environment("AWS_CONFIG_FILE"), "~/.aws/config"}));
  if (name == "default") ReadSection(config, name, profile);
  ReadSection(config, "profile " + name, profile);
  ReadSection(server.LocalFile(FirstOf({Environment("AWS_SHARED_CREDENTIALS_FILE"), "~/.aws/credentials"})), name,
              profile);
  return profile;
}

AwsCredentials FindCredentials(const Server& server, const S3Settings& settings, const std::string& profile_name,
                               Profile& profile) {
  if (settings.anonymous || !settings.credentials.access_key.empty()) return settings.credentials;
  const auto refuse = [&](std::string_view reason, const char* hint) {
    return Error(Fault::kDenied, fmt::format("cannot log in to {}: {}", server.root, reason), hint);
  };
  AwsCredentials found{Environment("AWS_ACCESS_KEY_ID"), Environment("AWS_SECRET_ACCESS_KEY"),
                       Environment("AWS_SESSION_TOKEN")};
  if (!settings.profile.empty() || found.access_key.empty()) {
    found = {profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]};
    for (const char* way : {"role_arn", "sso_session", "sso_start_url", "credential_process"}) {
      if (!profile.contains(way) || !found.access_key.empty()) continue;
      throw refuse(fmt::format("the profile {} uses {}, which millrace does not follow", Quoted(profile_name), way),
                   "put its keys in the environment, with aws configure export-credentials --format env");
    }
  }
  if (found.access_key.empty()) {
    throw refuse(fmt::format("found no keys in the flow{} or in the profile {}",
                             settings.profile.empty() ? ", in AWS_ACCESS_KEY_ID" : "", Quoted(profile_name)),
                 "set access_key and secret_key under connection, or anonymous: true for a public bucket");
  }
  if (found.secret_key.empty()) {
    throw refuse("the access key has no secret key",
                 "set AWS_SECRET_ACCESS_KEY, or aws_secret_access_key in the profile");
  }
  RegisterSecret(found.secret_key);
  RegisterSecret(found.session_token);
  return found;
}

std::string BucketUrl(const std::string& bucket, const std::string& region, std::string endpoint,
                      std::optional<bool> path_style) {
  // Amazon's certificates do not cover a name with a dot in it, and other stores seldom have a name for each bucket.
  const bool in_path = path_style.value_or(!endpoint.empty() || bucket.find_first_of("._") != std::string::npos);
  if (endpoint.empty())
    endpoint = fmt::format("https://s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
  CheckS3Endpoint(endpoint);
  const ParsedUri uri = ParseUri(endpoint);
  const std::string host = HostAndPort(uri.host, uri.port);
  return in_path ? fmt::format("{}://{}/{}", uri.scheme, host, bucket)
                 : fmt::format("{}://{}.{}", uri.scheme, bucket, host);
}

}  // namespace

S3Account FindS3Account(const Server& server, const S3Settings& settings) {
  const std::string profile_name = FirstOf({settings.profile, Environment("AWS_PROFILE"), "default"});
  Profile profile = ReadProfile(server, profile_name);
  const std::string region = FirstOf(
      {settings.region, Environment("AWS_REGION"), Environment("AWS_DEFAULT_REGION"), profile["region"], "us-east-1"});
  CheckS3Region(region);
  const std::string endpoint = FirstOf({settings.endpoint, Environment("AWS_ENDPOINT_URL_S3"),
                                        Environment("AWS_ENDPOINT_URL"), profile["endpoint_url"]});
  return {FindCredentials(server, settings, profile_name, profile), region,
          BucketUrl(server.host, region, endpoint, settings.path_style)};
}

void CheckS3Region(const std::string& region) {
  if (PercentEncode(region) == region && region.find('.') == std::string::npos) return;
  throw Error(Fault::kUsage, fmt::format("{} is not the name of a region", Quoted(region)), "one such as eu-west-1");
}

void CheckS3Endpoint(const std::string& endpoint) {
  const ParsedUri uri = IsUri(endpoint) ? ParseUri(endpoint) : ParsedUri();
  if ((uri.scheme == "http" || uri.scheme == "https") && uri.path == "/" && uri.user.empty()) return;
  throw Error(Fault::kUsage, fmt::format("{} is not an S3 endpoint", Quoted(MaskSecrets(endpoint))),
              "write https://host or http://host:port, with no bucket and no login");
}

}  // namespace millrace
