#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "engine/destination.h"
#include "sinks/kafka/brokers.h"
#include "sinks/kafka/progress.h"
#include "sinks/kafka/size_limit.h"

namespace millrace::kafka {

// What the sinks that share a transaction must agree on.
struct TransactionOptions {
  KafkaOptions client;
  std::string progress_topic = "millrace-progress";
  std::string id_prefix = "millrace-";  // Of transactional ids.
  Duration timeout = std::chrono::seconds(60);

  bool operator==(const TransactionOptions&) const = default;
};

// The size limits of topics, which must outlast the destination that a refusal ends. Thread-safe.
class LimitMemory {
 public:
  SizeLimit Recall(const std::string& topic);
  void Keep(const std::string& topic, const SizeLimit& limit);

 private:
  std::mutex mutex_;
  std::map<std::string, SizeLimit> limits_;
};

// A flow's transactions in one Kafka cluster. Each holds the flow's messages and its Progress.
class KafkaDestination final : public Destination {
 public:
  // `stop` must outlive it.
  KafkaDestination(std::unique_ptr<Brokers> brokers, TransactionOptions options, std::shared_ptr<LimitMemory> limits,
                   const Stop& stop);
  ~KafkaDestination() override;

  const TransactionOptions& options() const { return options_; }

  History TakeOver(const std::string& key, int64_t epoch, uint64_t known) override;
  void Settle() override;
  void Commit(const CommitRecord& record, bool replaces) override;

  // Comes before the first message to a topic, and is cheap after that. Throws if the topic is missing and is not to be
  // made, or if it is compacted and no message will have a key.
  void Open(std::string_view topic, bool create, bool has_keys);

  // Adds a message to the transaction, or returns why its topic cannot take it.
  std::optional<std::string> Add(const Message& message, uint64_t max_size);

 private:
  struct Topic {
    SizeLimit limit;
    bool compacted = false;
    uint64_t unflushed = 0;  // Bytes that may yet end up in one batch.
  };

  TopicFacts Describe(const std::string& topic, bool create);
  void Note(const std::string& topic, const TopicFacts& facts);
  Progress ReadProgress();
  bool IsAcceptedAlone(const Message& message);
  void Send(const Message& message, uint64_t size, Topic& topic);
  void SendProgress(const Message& message);

  // Runs calls of the producer, and learns what it can from their failure.
  template <typename Calls>
  void Produce(Calls calls);

  const std::unique_ptr<Brokers> brokers_;
  const TransactionOptions options_;
  const std::shared_ptr<LimitMemory> limits_;
  const Stop& stop_;

  std::string key_;
  std::optional<Progress> progress_;
  bool claimed_ = false;
  std::map<std::string, Topic, std::less<>> topics_;
  std::unique_ptr<Producer> producer_;
};

// Each throws what a run would, for a topic that the brokers describe so.
void RequireFitForProgress(const std::string& topic, const TopicFacts& facts);
void RequireFitForMessages(const std::string& topic, const TopicFacts& facts, bool has_keys);
Error NoSuchTopic(const std::string& topic, const KafkaOptions& client);

}  // namespace millrace::kafka
