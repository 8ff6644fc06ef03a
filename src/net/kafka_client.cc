#include "net/kafka_client.h"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/log.h"
#include "base/units.h"

namespace millrace {
namespace {

bool IsRefusal(int code) { return code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL; }

}  // namespace

KafkaClient::KafkaClient(const KafkaOptions& options, const KafkaProperties& own, const Stop& stop,
                         DeliveryHandler on_delivery)
    : name_(options.name()),
      timeout_(options.timeout),
      stop_(stop),
      on_delivery_(std::move(on_delivery)),
      handle_(nullptr, rd_kafka_destroy) {
  const KafkaProperties defaults{
      {"bootstrap.servers", options.brokers}, {"client.id", "millrace"},
      {"allow.auto.create.topics", "false"},  {"socket.nagle.disable", "true"},
      {"socket.keepalive.enable", "true"},    {"socket.timeout.ms", Milliseconds(timeout_)},
      {"reconnect.backoff.ms", "20"},  // Half of it also passes between connecting to one broker and to the next.
      {"reconnect.backoff.max.ms", "1000"},
  };
  std::array<char, 512> why{};
  const auto cannot_start = [&] {
    return Error(Fault::kUsage, fmt::format("cannot make a client for {}: {}", name_, MaskSecrets(why.data())),
                 "check the certificate files, the login and the properties");
  };
  auto conf = Own(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  for (const KafkaProperties* properties : {&defaults, &options.properties, &own}) {
    for (const auto& [name, value] : *properties) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), why.data(), why.size()) != RD_KAFKA_CONF_OK) {
        throw cannot_start();
      }
    }
  }
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char* facility, const char* line) {
    LogDebug("librdkafka: {} {}", facility, line);
  });
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t*, int code, const char* reason, void* self) {
    static_cast<KafkaClient*>(self)->NoteTrouble(code, reason);
  });
  if (on_delivery_) {
    rd_kafka_conf_set_dr_msg_cb(conf.get(), [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
      static_cast<KafkaClient*>(self)->on_delivery_(*message);
    });
  }
  handle_.reset(rd_kafka_new(on_delivery_ ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, conf.get(), why.data(), why.size()));
  if (!handle_) throw cannot_start();
  std::ignore = conf.release();  // The handle has taken it.
}

KafkaClient::~KafkaClient() = default;

rd_kafka_topic_t* KafkaClient::Topic(std::string_view name) {
  if (const auto found = topics_.find(name); found != topics_.end()) return found->second.get();
  const std::string terminated(name);
  auto topic = Own(rd_kafka_topic_new(get(), terminated.c_str(), nullptr), rd_kafka_topic_destroy);
  if (!topic) throw Failure("open the topic " + terminated, rd_kafka_last_error());
  return topics_.emplace(name, std::move(topic)).first->second.get();
}

void KafkaClient::NoteTrouble(int code, std::string_view reason) {
  if (reason.starts_with("TxnCoordinator")) ++coordinator_losses_;
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || IsRefusal(trouble_code_)) return;  // Neither adds to the cause.
  trouble_code_ = code;
  trouble_ = reason;
}

// Attempts grow longer, because some start their request again and would never see a distant broker's answer.
void KafkaClient::Await(std::string_view action, const std::function<bool(int)>& attempt) {
  constexpr Duration kAfterStop = std::chrono::seconds(5);
  constexpr int kLongestAttempt = 3200;
  const Instant start = Now();
  for (int milliseconds = 100; !attempt(milliseconds); milliseconds = std::min(2 * milliseconds, kLongestAttempt)) {
    rd_kafka_poll(get(), 0);
    if (IsRefusal(trouble_code_) && !answered_) throw Failure(action, trouble_code_, trouble_);
    const Duration limit = stop_.requested() ? std::min(timeout_, kAfterStop) : timeout_;
    const Duration left = start + limit - Now();
    if (left <= Duration::zero()) {
      throw Failure(action, RD_KAFKA_RESP_ERR__TIMED_OUT,
                    fmt::format("no answer in {}{}{}", FormatDuration(limit), trouble_.empty() ? "" : "; ", trouble_));
    }
    milliseconds = std::min<int>(milliseconds, left / std::chrono::milliseconds(2) + 1);
  }
  answered_ = true;
  trouble_code_ = 0;
  trouble_.clear();
}

std::optional<KafkaClient::TopicLayout> KafkaClient::LookUp(const std::string& topic) {
  const std::string action = "look up the topic " + topic;
  std::optional<TopicLayout> layout;
  Await(action, [&](int milliseconds) {
    const rd_kafka_metadata_t* answer = nullptr;
    if (rd_kafka_metadata(get(), 0, Topic(topic), &answer, milliseconds) != 0) return false;
    const auto metadata = Own(answer, rd_kafka_metadata_destroy);
    const auto error = answer->topic_cnt == 1 ? answer->topics[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return true;
    if (error == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE || answer->broker_cnt == 0) {
      stop_.Sleep(std::chrono::milliseconds(milliseconds));
      return false;
    }
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw Failure(action, error);
    layout = {.broker = answer->orig_broker_id >= 0 ? answer->orig_broker_id : answer->brokers[0].id};
    for (const auto& partition : std::span(answer->topics[0].partitions, answer->topics[0].partition_cnt)) {
      layout->partitions.push_back(partition.id);
    }
    return true;
  });
  return layout;
}

Error KafkaClient::Failure(std::string_view action, int code, std::string_view why) const {
  const auto error = static_cast<rd_kafka_resp_err_t>(code);
  const std::string message =
      MaskSecrets(fmt::format("cannot {} in {}: {}", action, name_, why.empty() ? rd_kafka_err2str(error) : why));
  switch (error) {
    case RD_KAFKA_RESP_ERR__FENCED:
      return {Fault::kFenced, message};
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
      return {Fault::kDenied, message, "check user, password and mechanism"};
    case RD_KAFKA_RESP_ERR__SSL:
      return {Fault::kDenied, message, "check ca_file, the name in the broker's certificate, and any cert_file"};
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
      return {Fault::kDenied, message, "grant the permissions that docs/kafka.md lists"};
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
      return {Fault::kUsage, message, "keep transaction_timeout within the brokers' transaction.max.timeout.ms"};
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
      return {Fault::kDenied, message, "a compacted topic needs keys, and a broker that checks schemas needs its own"};
    case RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
      return {Fault::kDenied, message, "see what docs/kafka.md asks of the brokers"};
    default:
      return {answered_ ? Fault::kInterrupted : Fault::kUnavailable, message,
              "check that the brokers are up at the addresses that they advertise, and whether they expect tls"};
  }
}

std::string Milliseconds(Duration duration) { return std::to_string(duration / std::chrono::milliseconds(1)); }

}  // namespace millrace
