#include "dialects/wso2/inbound/vfs_uri.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/text.h"
#include "storage/uri.h"

namespace millrace::wso2 {
namespace {

using Options = std::map<std::string, std::string>;

constexpr std::array kSftpOptions{"Identities", "IdentityPassPhrase", "UserDirIsRoot", "Timeout", "ConnectTimeout"};

struct Parts {
  std::string scheme;     // In lower case. Empty for a plain path.
  std::string authority;  // user:password@host:port
  std::string path;
  Options query;
};

Parts TakeApart(std::string_view text) {
  if (text.starts_with("vfs:")) text.remove_prefix(std::string_view("vfs:").size());
  const bool is_file = EqualsIgnoringCase(text.substr(0, 5), "file:");
  if (!is_file && !IsUri(text)) return {.path = std::string(text)};
  Parts parts{.scheme = AsciiLower(text.substr(0, text.find(':')))};
  text.remove_prefix(parts.scheme.size() + 1);
  if (text.starts_with("//")) text.remove_prefix(2);
  if (!is_file) {
    // A password may hold a "?", so the query is looked for after it.
    const size_t host = text.substr(0, text.find('/')).rfind('@') + 1;
    parts.authority = text.substr(0, text.find_first_of("/?", host));
    text.remove_prefix(parts.authority.size());
  }
  parts.path = text.substr(0, text.find('?'));
  for (const std::string_view pair : Split(text.substr(std::min(parts.path.size() + 1, text.size())), '&')) {
    const size_t sign = std::min(pair.find('='), pair.size());
    const std::string_view value = pair.substr(std::min(sign + 1, pair.size()));
    if (sign > 0) parts.query[std::string(pair.substr(0, sign))] = PercentDecode(value);
  }
  return parts;
}

// Those of the URI, under those of FileURI, under the SFTP parameters.
Options OptionsFor(const Parts& uri, const Parameters& parameters) {
  const Parts source = TakeApart(parameters.Text("FileURI"));
  Options options = uri.query;
  if (uri.scheme != source.scheme) return options;
  for (const auto& [key, value] : source.query) options[key] = value;
  if (uri.scheme != "sftp" || uri.authority != source.authority) return options;
  for (const char* key : kSftpOptions) {
    const ConfigNode* given = parameters.Find(fmt::format("SFTP{}", key));
    if (given != nullptr && (uri.path == source.path || !options.contains(key))) options[key] = given->text;
  }
  return options;
}

bool TakeFlag(Options& options, const std::string& key, bool fallback) {
  const auto option = options.extract(key);
  return option ? EqualsIgnoringCase(option.mapped(), "true") : fallback;
}

// Builds the `connection` of a native flow.
class Connection {
 public:
  Connection(const Parameters& parameters, std::string_view name)
      : parameters_(parameters), name_(name), node_(ConfigNode::Map(parameters.Find(name)->place)) {}

  Settings From(const Options& options) {
    for (const auto& [key, value] : options) Translate(key, value);
    if (timeout_ > 0) Default("timeout", fmt::format("{}ms", timeout_));
    constexpr int64_t kRetries = 3;
    constexpr int64_t kDelayMillis = 5000;
    const int64_t retries =
        std::max(parameters_.Integer("StreamingReadRetries", kRetries), parameters_.Integer("MaxRetryCount", kRetries));
    const int64_t delay =
        parameters_.Integer("StreamingReadRetryDelay", parameters_.Integer("ReconnectTimeout", kDelayMillis));
    Default("retries", std::to_string(std::max<int64_t>(retries, 0)));
    Default("retry_delay", fmt::format("{}ms", std::max<int64_t>(delay, 0)));
    return {ConnectionSpec(), node_, parameters_.problems()};
  }

 private:
  void Default(const std::string& option, std::string value) {
    if (node_.Find(option) == nullptr) node_.Add(option, std::move(value));
  }

  void Translate(const std::string& key, const std::string& value) {
    const auto is = [&](std::string_view text) { return EqualsIgnoringCase(value, text); };
    const auto flag = [&](const char* option, bool on) { Default(option, on ? "true" : "false"); };
    if (key == "Identities") {
      ConfigNode keys = ConfigNode::List(node_.place);
      for (const std::string_view path : Split(value, ',')) {
        keys.children.push_back(ConfigNode::Scalar(std::string(Trim(path)), node_.place));
      }
      node_.Add("identity", std::move(keys));
    } else if (key == "IdentityPassPhrase") {
      Default("passphrase", value);
    } else if (key == "Timeout" || key == "ConnectTimeout") {
      const int64_t millis = ParseInteger(value).value_or(0);
      if (millis <= 0) parameters_.Warn(name_, fmt::format("the {} {} is ignored", key, Quoted(value)));
      timeout_ = std::max(timeout_, millis);
    } else if (key == "vfs.passive") {
      flag("passive", is("true"));
    } else if (key == "vfs.implicit") {
      flag("implicit_tls", is("true"));
    } else if (key == "vfs.protection") {
      flag("encrypt_data", !is("C"));
    } else if (key == "vfs.EncryptionEnabled") {
      flag("encrypt", is("true"));
    } else if (key.starts_with("vfs.ssl.")) {
      if (key.ends_with("password")) RegisterSecret(value);
      parameters_.Refuse(name_, "Java key stores and client certificates are not supported",
                         "export the trusted certificates as PEM, and name that file in the query as ca_file=PATH");
    } else if (key == "filetype") {
      if (!is("BINARY")) parameters_.Refuse(name_, "files are transferred only as BINARY", "set StreamingCharset");
    } else if (ConnectionSpec().Find(key) != nullptr) {
      Default(key, value);
    } else if (key != "vfs.diskShareAccessMask" && key != "transport.vfs.IsMounted") {
      parameters_.Warn(name_, fmt::format("the option {} is unknown and has no effect", Quoted(key)));
    }
  }

  const Parameters& parameters_;
  std::string_view name_;
  ConfigNode node_;
  int64_t timeout_ = 0;
};

}  // namespace

std::optional<VfsUri> LocateParameter(const Parameters& parameters, std::string_view name, Locator& locator) {
  if (!parameters.Has(name)) return std::nullopt;
  Parts parts = TakeApart(parameters.Text(name));
  Options options = OptionsFor(parts, parameters);
  VfsUri uri{.ends_in_slash = parts.path.ends_with('/'),
             .recursive = parts.path.ends_with("/*") || parts.path.ends_with("\\*"),
             .create_folder = TakeFlag(options, "transport.vfs.CreateFolder", parameters.Flag("CreateFolder"))};
  if (uri.recursive) parts.path.replace(parts.path.size() - 2, 2, "/");
  const bool from_login = TakeFlag(options, "UserDirIsRoot", true) && parts.scheme.find("ftp") != std::string::npos;

  ConfigNode native = *parameters.Find(name);
  native.text = parts.scheme.empty() ? parts.path
                                     : fmt::format("{}://{}{}{}", parts.scheme == "smb2" ? "smb" : parts.scheme,
                                                   parts.authority, from_login ? "/~" : "", parts.path);
  uri.location = locator.Locate(native, Connection(parameters, name).From(options));
  return uri;
}

}  // namespace millrace::wso2
