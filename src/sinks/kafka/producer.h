#pragma once

#include "sinks/kafka/brokers.h"

namespace millrace::kafka {

// Brokers::StartProducer, through librdkafka.
std::unique_ptr<Producer> StartProducer(const KafkaOptions& options, const std::string& transactional_id,
                                        Duration transaction_timeout, const Stop& stop);

}  // namespace millrace::kafka
