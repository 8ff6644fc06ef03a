#include "dialects/conduit/connections.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "expr/regex.h"
#include "storage/uri.h"

namespace millrace::conduit {
namespace {

using enum OptionType;

std::vector<Option> Joined(std::vector<Option> own, const std::vector<Option>& more) {
  own.insert(own.end(), more.begin(), more.end());
  return own;
}

// The first key in a .pub file, in authorized_keys or in what ssh-keyscan prints.
std::string ReadHostKey(const Settings& settings) {
  static const Regex kKey(R"((?m)^(?![ \t]*#).*?((?:ssh|ecdsa|sk)-\S+)[ \t]+(AAAA[A-Za-z0-9+/=]+))");
  const std::string text = settings.Text("hostKey");
  if (Regex::Groups key; kKey.Search(text, &key)) return Join({key[1], key[2]}, " ");
  if (settings.Has("hostKey")) {
    settings.Refuse("hostKey", "hostKey is not a public key", "\"ssh-ed25519 AAAA...\", as ssh-keyscan prints it");
  }
  return "";
}

std::string ReadAddress(const Settings& settings) {
  try {
    const ParsedUri address = ParseAuthority(settings.Text("address"));
    if (address.port != 0 && address.user.empty()) return HostAndPort(address.host, address.port);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is refused below.
  }
  if (settings.Has("address")) settings.Refuse("address", "address is not a host and a port", "sftp.example.org:22");
  return "";
}

}  // namespace

std::vector<Option> WithSdkOptions(std::vector<Option> own) {
  return Joined(std::move(own), {{"sdk.batch.size", kInteger, "For s3, the most records in an object."},
                                 {"sdk.batch.delay", kDuration, "The longest that a record waits for its commit."},
                                 {"sdk.schema.*", kMap, "Have no effect: records carry no schemas."}});
}

void CheckSdkSettings(const Settings& settings) {
  for (const ConfigNode& entry : settings.Node("sdk.schema.*").children) {
    if (!entry.key.starts_with("extract.") || entry.text != "true") continue;
    return Warn(settings, "sdk.schema.*", "no schema is extracted or registered, and structured data stays JSON");
  }
}

std::vector<Option> WithSftpOptions(std::vector<Option> own) {
  return Joined(std::move(own), {Required("address", kText, "The server, as host:port."),
                                 Required("hostKey", kText, "The server's public key."),
                                 Required("username", kText, "Who logs in."),
                                 {"password", kSecret, "The user's, or else that of the private key."},
                                 {"privateKeyPath", kText, "A key to log in with."},
                                 Required("directoryPath", kText, "A folder on the server.")});
}

Location ReadSftpFolder(const Settings& settings, Context& context) {
  const bool has_key = settings.Has("privateKeyPath");
  if (!has_key && !settings.Has("password")) {
    context.problems.Add(settings.place(), "sftp needs a password or a privateKeyPath");
  }
  const std::string address = ReadAddress(settings);
  const std::string host_key = ReadHostKey(settings);
  const std::string path = settings.Text("directoryPath");
  if (address.empty() || host_key.empty()) return context.locator.Local(path);

  ConfigNode login = ConfigNode::Map(settings.place());
  login.Add("user", settings.Text("username")).Add("host_key", host_key);
  if (has_key) login.Add("identity", settings.Node("privateKeyPath"));
  if (settings.Has("password")) login.Add(has_key ? "passphrase" : "password", settings.Node("password"));
  ConfigNode uri = settings.Node("directoryPath");
  uri.text = fmt::format("sftp://{}{}{}", address, path.starts_with('/') ? "" : "/~/", EscapePercentSigns(path));
  return context.locator.Locate(uri, Settings(ConnectionSpec(), login, context.problems));
}

std::vector<Option> WithBrokerOptions(std::vector<Option> own) {
  return Joined(std::move(own), {Required("servers", kText, "Brokers, as host:port,host:port."),
                                 {"clientID", kText, "What the brokers know the client as.", "conduit-connector-kafka"},
                                 {"tls.enabled", kBoolean, "Whether to use TLS.", "false"},
                                 {"caCert", kText, "The certificates to trust, in PEM."},
                                 {"clientCert", kText, "A certificate to log in with, in PEM."},
                                 {"clientKey", kSecret, "Its private key."},
                                 {"insecureSkipVerify", kBoolean, "Must be false.", "false"},
                                 {.name = "saslMechanism",
                                  .type = kChoice,
                                  .help = "How to log in.",
                                  .fallback = "PLAIN",
                                  .choices = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}},
                                 {"saslUsername", kText, "Who logs in."},
                                 {"saslPassword", kSecret, "That user's password."}});
}

KafkaOptions ReadBrokers(const Settings& settings) {
  static const Spec native{.name = "kafka", .options = WithKafkaOptions({})};
  if (!settings.Has("servers")) return {};
  if (settings.Boolean("insecureSkipVerify")) {
    settings.Refuse("insecureSkipVerify", "certificates are always verified", "give the broker's as caCert");
  }
  for (const auto& [one, other] : {std::pair("saslUsername", "saslPassword"), std::pair("clientCert", "clientKey")}) {
    if (settings.Has(one) == settings.Has(other)) continue;
    settings.Refuse(settings.Has(one) ? one : other, fmt::format("{} and {} go together", one, other));
  }
  const bool tls = settings.Boolean("tls.enabled") || settings.Has("caCert") || settings.Has("clientCert");
  ConfigNode given = ConfigNode::Map(settings.place());
  given.Add("brokers", settings.Node("servers")).Add("tls", tls ? "true" : "false");
  if (settings.Has("saslUsername") && settings.Has("saslPassword")) {
    given.Add("user", settings.Node("saslUsername")).Add("password", settings.Node("saslPassword"));
    given.Add("mechanism", settings.Text("saslMechanism"));
  }
  KafkaOptions options = ReadKafkaOptions(Settings(native, given, settings.problems()), nullptr);
  for (const auto& [option, property] :
       {std::pair("clientID", "client.id"), std::pair("caCert", "ssl.ca.pem"),
        std::pair("clientCert", "ssl.certificate.pem"), std::pair("clientKey", "ssl.key.pem")}) {
    if (settings.Text(option).empty()) continue;
    if (const auto objection = options.Set(property, settings.Text(option))) settings.Refuse(option, *objection);
  }
  return options;
}

}  // namespace millrace::conduit
