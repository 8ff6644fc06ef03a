#include "storage/locator.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/common_options.h"
#include "storage/ftp/ftp.h"
#include "storage/path.h"
#include "storage/remote/protocol.h"
#include "storage/s3/s3.h"
#include "storage/sftp/sftp.h"
#include "storage/smb/smb.h"
#include "storage/uri.h"
#include "storage/webhdfs/webhdfs.h"

namespace millrace {
namespace {

constexpr int64_t kFewestConnections = 2;
constexpr int64_t kMostConnections = 64;

const std::vector<Protocol>& Protocols() {
  static const std::vector<Protocol> protocols{
      SftpProtocol(), SmbProtocol(),     FtpProtocol(),           FtpsProtocol(),
      S3Protocol(),   WebHdfsProtocol(), SecureWebHdfsProtocol(), HdfsProtocol(),
  };
  return protocols;
}

const Protocol& FindProtocol(std::string_view scheme) {
  std::vector<std::string_view> schemes{"file"};
  for (const Protocol& protocol : Protocols()) {
    if (EqualsIgnoringCase(protocol.scheme, scheme)) return protocol;
    schemes.push_back(protocol.scheme);
  }
  throw Error(Fault::kUsage, fmt::format("unknown protocol {}", Quoted(scheme)), SuggestName(scheme, schemes));
}

Spec MakeConnectionSpec() {
  Spec spec{
      .name = "connection",
      .summary = "How to reach a server. Each protocol uses the options that apply to it.",
      .options = {{"user", OptionType::kText, "The user to log in as, unless the URI names one."},
                  {"password", OptionType::kSecret, "The user's password, unless the URI holds one."},
                  {"timeout", OptionType::kDuration, "How long the server may stay silent in any operation.", "30s"},
                  {"retries", OptionType::kInteger,
                   "How often to try again after a failure. Any progress starts the count again.", "5"},
                  {"retry_delay", OptionType::kDuration,
                   "The wait before the first retry. It doubles with each failure in a row, up to a minute.", "1s"},
                  {"connections", OptionType::kInteger,
                   "The most connections to hold to the server, from 2 to 64. They are opened as needed and reused.",
                   "4"}},
      .example = "connection: {user: ada, timeout: 10s, retries: 8}"};
  for (const Protocol& protocol : Protocols()) {
    for (const Option& option : protocol.options) {
      if (spec.Find(option.name) == nullptr) spec.options.push_back(option);
    }
  }
  return spec;
}

Server DescribeServer(const Protocol& protocol, const ParsedUri& uri, const Settings& connection) {
  const int64_t connections = std::clamp(connection.Integer("connections"), kFewestConnections, kMostConnections);
  if (connections != connection.Integer("connections")) {
    connection.Refuse("connections", "connections is out of range", "a number from 2 to 64");
  }
  if (connection.Interval("timeout") <= Duration::zero()) {
    connection.Refuse("timeout", "timeout cannot be zero", "a duration such as 30s");
  }
  Server server{.scheme = uri.scheme,
                .host = uri.host,
                .port = uri.port != 0 ? uri.port : protocol.default_port,
                .user = uri.user.empty() ? connection.Text("user") : uri.user,
                .password = uri.password.empty() ? connection.Text("password") : uri.password,
                .timeout = connection.Interval("timeout"),
                .retry = ReadRetryPolicy(connection),
                .connections = static_cast<size_t>(connections)};
  server.root = fmt::format("{}://{}{}{}", server.scheme, PercentEncode(server.user), server.user.empty() ? "" : "@",
                            HostAndPort(server.host, server.port == protocol.default_port ? 0 : server.port));
  return server;
}

// Equal for two locations if one storage can serve both.
std::string SharingKey(const Server& server, const Settings& connection) {
  std::string key = server.root + '\0' + server.password;
  for (const Option& option : ConnectionSpec().options) {
    if (option.name == "user" || option.name == "password") continue;
    key += '\0';
    for (const std::string& text : connection.TextList(option.name)) key += text + '\n';
  }
  return key;
}

}  // namespace

const Spec& ConnectionSpec() {
  static const Spec spec = MakeConnectionSpec();
  return spec;
}

Locator::Locator(std::string folder, std::shared_ptr<Storage> local, const Stop& stop)
    : folder_(std::move(folder)), local_(std::move(local)), stop_(stop) {}

Location Locator::Locate(const ConfigNode& uri, const Settings& connection) {
  constexpr std::string_view kFile = "file://";
  if (uri.text == "~" || uri.text.starts_with("~/")) {
    connection.problems().Add(uri.place, "only a shell knows what ~ means", "write ${env:HOME} in its place");
  }
  if (!IsUri(uri.text)) return Local(uri.text);
  if (EqualsIgnoringCase(uri.text.substr(0, kFile.size()), kFile)) {
    const std::string path = PercentDecode(uri.text.substr(kFile.size()));
    return Local(path.starts_with("localhost/") ? path.substr(path.find('/')) : path);
  }
  try {
    return Remote(uri.text, connection);
  } catch (const Error& error) {
    connection.problems().Add(uri.place, error.what(), error.hint());
    return Local(std::string(NameOf(uri.text)));
  }
}

Location Locator::Local(const std::string& path) const { return {local_, AbsolutePath(folder_, path)}; }

Location Locator::Remote(const std::string& text, const Settings& connection) {
  const ParsedUri uri = ParseUri(text);
  const Protocol& protocol = FindProtocol(uri.scheme);
  Server server = DescribeServer(protocol, uri, connection);
  server.stop = &stop_;
  server.flow_folder = folder_;
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Storage>& storage = remote_[SharingKey(server, connection)];
  if (storage == nullptr) storage = protocol.open(server, connection);
  return {storage, uri.path};
}

}  // namespace millrace
