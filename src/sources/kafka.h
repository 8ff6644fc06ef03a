#pragma once

#include <string>
#include <vector>

#include "base/stop.h"
#include "config/spec.h"
#include "engine/flow.h"
#include "net/kafka_options.h"
#include "storage/locator.h"

namespace millrace {

struct KafkaSourceOptions {
  KafkaOptions client;
  std::vector<std::string> topics;
  std::string group;            // Empty for one of the flow's own.
  bool from_beginning = false;  // Where there is no offset yet. If not, only new messages are read.
};

// Makes the topics the flow's source, and sets how it is read. A record is {"topic", "partition", "offset",
// "timestamp", "headers", "key", "value"}, with "key_base64" or "value_base64" for bytes that are not UTF-8.
void SetKafkaSource(KafkaSourceOptions options, const Stop& stop, Flow& flow);

// `source.kafka` in a native flow.
const Spec& KafkaSourceSpec();
KafkaSourceOptions ReadKafkaSource(const Settings& settings, const Locator& locator);

}  // namespace millrace
