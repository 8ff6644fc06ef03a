#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/component.h"
#include "sinks/kafka/destination.h"
#include "sinks/kafka/encoder.h"

namespace millrace {

struct KafkaSinkOptions {
  kafka::TransactionOptions transactions;
  kafka::Recipe recipe;
  bool create_topics = false;
  uint64_t max_message = 64 << 20;

  std::function<std::unique_ptr<kafka::Brokers>()> connect;  // In place of kafka::Connect.
};

// `stop` must outlive the plan.
SinkPlan PlanKafkaSink(KafkaSinkOptions options, const Stop& stop);

const SinkComponent& KafkaSinkComponent();

}  // namespace millrace
