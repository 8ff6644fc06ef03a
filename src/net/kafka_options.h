#pragma once

// How to reach a Kafka cluster: the part of the options that every component that does so has in common.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "config/spec.h"

namespace millrace {

using KafkaProperties = std::map<std::string, std::string>;  // librdkafka's.

struct KafkaOptions {
  std::string brokers;  // HOST:PORT, with commas between.
  KafkaProperties properties;
  Duration timeout = std::chrono::seconds(30);  // The longest wait for an answer. A stop request shortens it.

  std::string name() const { return "kafka://" + brokers; }

  // Adds a property, and registers its value if it is a secret. Returns librdkafka's objection instead, if it has one.
  std::optional<std::string> Set(const std::string& property, const std::string& value);

  bool operator==(const KafkaOptions&) const = default;
};

// `own`, followed by the options that ReadKafkaOptions reads.
std::vector<Option> WithKafkaOptions(std::vector<Option> own);

// Reports mistakes to the settings' problems, and opens nothing. `local_path` resolves the name of a file.
KafkaOptions ReadKafkaOptions(const Settings& settings,
                              const std::function<std::string(const std::string&)>& local_path);

}  // namespace millrace
