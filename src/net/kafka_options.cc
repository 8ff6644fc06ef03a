#include "net/kafka_options.h"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "base/log.h"
#include "base/owned.h"
#include "base/text.h"

namespace millrace {
namespace {

// A promise rests on each of these, or an option sets it. Aliases are listed too.
bool IsReserved(std::string_view property) {
  constexpr std::string_view kTopicPrefix = "topic.";  // librdkafka takes a topic's properties with it and without.
  static const std::set<std::string_view> reserved{
      "acks",
      "allow.auto.create.topics",
      "auto.offset.reset",
      "batch.size",
      "bootstrap.servers",
      "delivery.report.only.error",
      "delivery.timeout.ms",
      "enable.idempotence",
      "enable.partition.eof",
      "enable.ssl.certificate.verification",
      "isolation.level",
      "message.max.bytes",
      "message.timeout.ms",
      "metadata.broker.list",
      "plugin.library.paths",
      "queue.buffering.max.kbytes",
      "queue.buffering.max.messages",
      "request.required.acks",
      "socket.timeout.ms",
      "ssl.endpoint.identification.algorithm",
      "test.mock.num.brokers",
      "transaction.timeout.ms",
      "transactional.id",
  };
  return reserved.contains(property.substr(property.starts_with(kTopicPrefix) ? kTopicPrefix.size() : 0));
}

bool IsSecret(std::string_view property) {
  return std::ranges::any_of(std::array{"password", "secret", "key.pem", "oauthbearer.config", "jaas"},
                             [&](const char* word) { return property.find(word) != std::string_view::npos; });
}

// In order, so that two lists of the same brokers are the same.
std::string ReadBrokers(const Settings& settings) {
  std::set<std::string> brokers;
  for (const std::string& list : settings.TextList("brokers")) {
    for (const std::string_view item : Split(list, ',')) {
      const std::string_view broker = Trim(item);
      const size_t colon = broker.ends_with(']') ? std::string_view::npos : broker.rfind(':');
      const int64_t port = colon == std::string_view::npos ? 9092 : ParseInteger(broker.substr(colon + 1)).value_or(0);
      const std::string_view host = broker.substr(0, colon);
      if (host.empty() || host.find_first_of("/@ \t") != std::string_view::npos || port < 1 || port > UINT16_MAX) {
        settings.Refuse("brokers", Quoted(MaskSecrets(broker)) + " is not a host and a port",
                        "kafka1.example:9092; TLS and a login have options of their own");
      }
      brokers.insert(fmt::format("{}:{}", AsciiLower(host), port));
    }
  }
  if (brokers.empty() && settings.Has("brokers")) settings.Refuse("brokers", "no broker is named", "localhost:9092");
  return Join({brokers.begin(), brokers.end()}, ",");
}

KafkaProperties ReadSecurity(const Settings& settings,
                             const std::function<std::string(const std::string&)>& local_path) {
  constexpr std::array<std::pair<const char*, const char*>, 6> kNeeds{{{"user", "password"},
                                                                       {"password", "user"},
                                                                       {"mechanism", "user"},
                                                                       {"cert_file", "key_file"},
                                                                       {"key_file", "cert_file"},
                                                                       {"key_password", "key_file"}}};
  for (const auto& [option, other] : kNeeds) {
    if (settings.Has(option) && !settings.Has(other)) {
      settings.Refuse(option, fmt::format("{} needs {}", option, other), fmt::format("add {}", other));
    }
  }
  const bool has_files = settings.Has("ca_file") || settings.Has("cert_file");
  const bool logs_in = settings.Has("user");
  const bool tls = settings.Has("tls") ? settings.Boolean("tls") : has_files || logs_in;
  if (has_files && !tls) settings.Refuse("tls", "certificates are of no use without TLS", "remove tls: false");

  KafkaProperties properties;
  if (logs_in) {
    properties = {{"security.protocol", tls ? "sasl_ssl" : "sasl_plaintext"},
                  {"sasl.mechanisms", settings.Text("mechanism")},
                  {"sasl.username", settings.Text("user")},
                  {"sasl.password", settings.Text("password")}};
  } else if (tls) {
    properties["security.protocol"] = "ssl";
  }
  const auto read_file_name = [&](const char* option, const char* property) {
    if (!settings.Has(option)) return;
    const std::string& path = properties[property] = local_path(settings.Text(option));
    if (!std::ifstream(path)) {
      settings.Refuse(option, "cannot read " + path, "a relative path starts at the flow's folder");
    }
  };
  read_file_name("ca_file", "ssl.ca.location");
  read_file_name("cert_file", "ssl.certificate.location");
  read_file_name("key_file", "ssl.key.location");
  if (settings.Has("key_password")) properties["ssl.key.password"] = settings.Text("key_password");
  return properties;
}

void ReadProperties(const Settings& settings, KafkaOptions& options) {
  for (const ConfigNode& entry : settings.Node("properties").children) {
    const std::string name = entry.key == "sasl.mechanism" ? "sasl.mechanisms" : entry.key;
    if (IsReserved(name) || options.properties.contains(name)) {
      settings.problems().Add(entry.key_place, fmt::format("millrace sets {} itself", entry.key), "remove it");
    } else if (entry.type != ConfigNode::Type::kScalar) {
      settings.problems().Add(entry.place, Quoted(entry.key) + " must be text", "put it in quotes");
    } else if (const auto objection = options.Set(name, entry.text)) {
      settings.problems().Add(entry.key_place, *objection, "see CONFIGURATION.md in librdkafka's documentation");
    }
  }
}

}  // namespace

std::optional<std::string> KafkaOptions::Set(const std::string& property, const std::string& value) {
  if (IsSecret(property)) RegisterSecret(value);
  const auto trial = Own(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  std::array<char, 512> why{};
  if (rd_kafka_conf_set(trial.get(), property.c_str(), value.c_str(), why.data(), why.size()) != RD_KAFKA_CONF_OK) {
    return MaskSecrets(why.data());
  }
  properties[property] = value;
  return std::nullopt;
}

std::vector<Option> WithKafkaOptions(std::vector<Option> own) {
  own.insert(own.begin(), {.name = "brokers",
                           .type = OptionType::kTextList,
                           .help = "Some of the cluster's brokers, as HOST:PORT. The port is 9092 if left out.",
                           .required = true});
  own.insert(
      own.end(),
      {
          {"tls", OptionType::kBoolean, "On by default if there is a user, a ca_file or a cert_file."},
          {"ca_file", OptionType::kText, "PEM certificates to trust in place of the system's."},
          {"cert_file", OptionType::kText, "A PEM certificate to log in with."},
          {"key_file", OptionType::kText, "Its private key."},
          {"key_password", OptionType::kSecret, "If that key is encrypted."},
          {"user", OptionType::kText, "To log in with SASL."},
          {"password", OptionType::kSecret, "To log in with SASL."},
          {.name = "mechanism",
           .type = OptionType::kChoice,
           .help = "SASL's. Others can be set in properties.",
           .fallback = "PLAIN",
           .choices = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}},
          {"timeout", OptionType::kDuration, "The longest wait for the brokers, from 1s to 5m.", "30s"},
          {"properties", OptionType::kMap, "Further settings of librdkafka: {compression.type: zstd, linger.ms: 20}."},
      });
  return own;
}

KafkaOptions ReadKafkaOptions(const Settings& settings,
                              const std::function<std::string(const std::string&)>& local_path) {
  KafkaOptions options{ReadBrokers(settings), ReadSecurity(settings, local_path), settings.Interval("timeout")};
  if (options.timeout < std::chrono::seconds(1) || options.timeout > std::chrono::minutes(5)) {
    settings.Refuse("timeout", "timeout must be from 1s to 5m", "timeout: 30s");
  }
  ReadProperties(settings, options);
  return options;
}

}  // namespace millrace
