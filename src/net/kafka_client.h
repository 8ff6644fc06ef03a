#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/owned.h"
#include "base/stop.h"
#include "net/kafka_options.h"

struct rd_kafka_s;
struct rd_kafka_topic_s;
struct rd_kafka_message_s;

namespace millrace {

// A librdkafka handle on which every wait has a time limit, and every failure a cause. One thread at a time.
class KafkaClient {
 public:
  using DeliveryHandler = std::function<void(const rd_kafka_message_s& message)>;

  // A producer if it has `on_delivery`, which is called during waits, and otherwise a consumer. `own` overrides the
  // options' properties. It connects when it is first needed. `stop` must outlive it.
  KafkaClient(const KafkaOptions& options, const KafkaProperties& own, const Stop& stop,
              DeliveryHandler on_delivery = {});
  KafkaClient(const KafkaClient&) = delete;
  KafkaClient& operator=(const KafkaClient&) = delete;
  ~KafkaClient();

  rd_kafka_s* get() const { return handle_.get(); }
  rd_kafka_topic_s* Topic(std::string_view name);  // Lives as long as the client.

  // Calls `attempt`, which may block for the given milliseconds, until it returns true. Throws if the time runs out,
  // and sooner if a broker refuses the login or its certificate is not trusted.
  void Await(std::string_view action, const std::function<bool(int milliseconds)>& attempt);

  struct TopicLayout {
    int32_t broker = 0;  // One that knows the topic.
    std::vector<int32_t> partitions;
  };

  // Nothing if there is no such topic. Waits while it has no leader.
  std::optional<TopicLayout> LookUp(const std::string& topic);

  // "cannot ACTION in kafka://BROKERS: WHY", with the fault and the hint that fit an rd_kafka_resp_err_t. An outage is
  // Fault::kUnavailable until a wait has succeeded, and kInterrupted from then on.
  Error Failure(std::string_view action, int code, std::string_view why = {}) const;

  // How often the connection to the transaction coordinator has broken.
  int coordinator_losses() const { return coordinator_losses_; }

 private:
  void NoteTrouble(int code, std::string_view reason);

  std::string name_;
  Duration timeout_;
  const Stop& stop_;
  DeliveryHandler on_delivery_;

  bool answered_ = false;
  int trouble_code_ = 0;  // The last that a connection reported during this wait.
  std::string trouble_;
  int coordinator_losses_ = 0;

  Owned<rd_kafka_s> handle_;
  std::map<std::string, Owned<rd_kafka_topic_s>, std::less<>> topics_;
};

// As the value of a property.
std::string Milliseconds(Duration duration);

}  // namespace millrace
