#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "sinks/kafka/brokers.h"

namespace millrace {

// Kafka's transactions in memory, as unhelpful as their specification allows.
//
// A message is in the log, and counts for the high watermark, before its transaction ends. Readers stop at the first
// open transaction, and a committed one stays open to them until one has run into it. A new producer fences the last,
// and so does a timeout. A refused batch spoils its transaction. Compaction removes all that it may, whenever a
// producer starts. Each topic has one partition.
class KafkaModel {
 public:
  // Called before each request and again before its reply. It throws to lose either.
  using Hazard = std::function<void(std::string_view what)>;

  struct TopicOptions {
    uint64_t limit = 1 << 20;
    std::string policy = "delete";
    bool tells = true;  // Whether Describe gives the other two.
  };

  std::unique_ptr<kafka::Brokers> Connect(Hazard hazard = [](std::string_view) {});

  void SetTopic(const std::string& name, const TopicOptions& options);
  void TimeOutTransactions();

  // "KEY=VALUE" for each message that a reader of committed ones will come to see.
  std::vector<std::string> Committed(const std::string& topic);

 private:
  class Brokers;
  class Producer;

  enum class Status { kOpen, kCommitting, kCommitted, kAborted };

  struct Entry {
    std::optional<std::string> key;
    std::optional<std::string> value;
    std::shared_ptr<Status> transaction;
  };

  struct Topic {
    TopicOptions options;
    std::map<int64_t, Entry> log;
    int64_t end = 0;
  };

  struct Id {
    int epoch = 0;
    std::shared_ptr<Status> transaction;
  };

  static int64_t LastStableOffset(const Topic& topic);
  static void Compact(Topic& topic);
  static void Finish(Id& id);

  std::mutex mutex_;
  std::map<std::string, Topic> topics_;
  std::map<std::string, Id> ids_;
};

}  // namespace millrace
