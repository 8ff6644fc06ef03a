#pragma once

// All that the sink asks of Kafka. librdkafka is behind it in the program, and a model of Kafka in the tests.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/stop.h"
#include "net/kafka_options.h"
#include "sinks/kafka/message.h"

namespace millrace::kafka {

// A producer puts messages together in batches of up to this size. A larger message goes alone.
inline constexpr uint64_t kBatchBytes = 256 << 10;

// A broker refused a batch for its size, and the transaction can no longer commit.
class TooLarge : public Error {
 public:
  TooLarge(std::string topic_name, uint64_t message_size)
      : Error(Fault::kInterrupted, "the topic " + topic_name + " refused a batch as too large",
              "let millrace read the topic's configuration, or set max_message"),
        topic(std::move(topic_name)),
        size(message_size) {}

  std::string topic;
  uint64_t size;  // Of the batch's first message.
};

// Any call can report what became of an earlier Send. It is of no more use after an Error, and its destructor tries to
// abort the open transaction. Fault::kFenced means that its id has a newer producer, or that a transaction timed out:
// Kafka says the same of both.
class Producer {
 public:
  virtual ~Producer() = default;

  virtual void Send(const Message& message) = 0;  // Opens a transaction if need be.
  virtual void Flush() = 0;                       // Waits until the brokers have accepted all that was sent.
  virtual void Commit() = 0;
};

// What the brokers tell of a topic. They tell neither to a user who may not read its configuration.
struct TopicFacts {
  std::optional<uint64_t> max_message_bytes;
  std::optional<std::string> cleanup_policy;
};

class Brokers {
 public:
  virtual ~Brokers() = default;

  virtual std::optional<TopicFacts> Describe(const std::string& topic) = 0;  // Nothing if there is no such topic.

  // Unless it exists. A topic for progress is compacted and has one partition; the brokers' defaults decide the rest.
  virtual void Create(const std::string& topic, bool for_progress) = 0;

  // Fences the id's previous producer, and returns once its last transaction has been committed or aborted.
  virtual std::unique_ptr<Producer> StartProducer(const std::string& transactional_id) = 0;

  // The rest is about partition 0.

  // The offset after the last message, be that committed, aborted or in an open transaction.
  virtual int64_t HighWatermark(const std::string& topic) = 0;

  // Visits the committed messages from the offset `from` on, and returns the offset that it came to. That is less than
  // `until` if an open transaction is in the way.
  virtual int64_t Read(const std::string& topic, int64_t from, int64_t until,
                       const std::function<void(const Message&)>& visit) = 0;
};

// Through librdkafka. `stop` must outlive them.
std::unique_ptr<Brokers> Connect(const KafkaOptions& options, Duration transaction_timeout, const Stop& stop);

}  // namespace millrace::kafka
