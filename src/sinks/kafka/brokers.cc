#include "sinks/kafka/brokers.h"

#include <librdkafka/rdkafka.h>

#include <array>
#include <span>

#include "base/text.h"
#include "net/kafka_client.h"
#include "sinks/kafka/producer.h"

namespace millrace::kafka {
namespace {

Message::Bytes View(const void* data, size_t size) {
  return data != nullptr ? Message::Bytes({static_cast<const char*>(data), size}) : std::nullopt;
}

class RdBrokers final : public Brokers {
 public:
  RdBrokers(const KafkaOptions& options, Duration transaction_timeout, const Stop& stop)
      : options_(options),
        transaction_timeout_(transaction_timeout),
        stop_(stop),
        client_(options, {{"isolation.level", "read_uncommitted"}}, stop) {}

  std::optional<TopicFacts> Describe(const std::string& topic) override {
    const std::optional<KafkaClient::TopicLayout> layout = client_.LookUp(topic);
    if (!layout) return std::nullopt;
    const auto resource =
        Own(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str()), rd_kafka_ConfigResource_destroy);
    const std::string action = "read the configuration of the topic " + topic;
    const auto reply = Ask(action, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, [&](auto* options, auto* queue) {
      // Any broker can answer, and the controller may be down.
      rd_kafka_AdminOptions_set_broker(options, layout->broker, nullptr, 0);
      std::array resources{resource.get()};
      rd_kafka_DescribeConfigs(client_.get(), resources.data(), resources.size(), options, queue);
    });
    const rd_kafka_resp_err_t error = rd_kafka_event_error(reply.get());
    if (error == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE) return TopicFacts{};
    if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw client_.Failure(action, error, rd_kafka_event_error_string(reply.get()));
    }
    size_t count = 0;
    const auto** answers =
        rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(reply.get()), &count);
    return count == 1 ? FactsIn(*answers[0]) : TopicFacts{};
  }

  void Create(const std::string& topic, bool for_progress) override {
    constexpr int kDefault = -1;
    const auto request = Own(rd_kafka_NewTopic_new(topic.c_str(), for_progress ? 1 : kDefault, kDefault, nullptr, 0),
                             rd_kafka_NewTopic_destroy);
    if (for_progress) {
      rd_kafka_NewTopic_set_config(request.get(), "cleanup.policy", "compact");
      // Every start reads the whole topic, and its newest segment is never compacted.
      rd_kafka_NewTopic_set_config(request.get(), "segment.bytes", "67108864");
    }
    const std::string action = "create the topic " + topic;
    const auto reply = Ask(action, RD_KAFKA_ADMIN_OP_CREATETOPICS, [&](auto* options, auto* queue) {
      std::array requests{request.get()};
      rd_kafka_CreateTopics(client_.get(), requests.data(), requests.size(), options, queue);
    });
    if (const auto error = rd_kafka_event_error(reply.get())) {
      throw client_.Failure(action, error, rd_kafka_event_error_string(reply.get()));
    }
    size_t count = 0;
    const auto** answers = rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(reply.get()), &count);
    for (const rd_kafka_topic_result_t* answer : std::span(answers, count)) {
      const rd_kafka_resp_err_t error = rd_kafka_topic_result_error(answer);
      if (error == RD_KAFKA_RESP_ERR_NO_ERROR || error == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) continue;
      const char* why = rd_kafka_topic_result_error_string(answer);
      throw client_.Failure(action, error, why != nullptr ? why : "");
    }
    // The other brokers hear of it a little later.
    client_.Await(action, [&](int milliseconds) {
      if (client_.LookUp(topic)) return true;
      stop_.Sleep(std::chrono::milliseconds(milliseconds));
      return false;
    });
  }

  std::unique_ptr<Producer> StartProducer(const std::string& transactional_id) override {
    return kafka::StartProducer(options_, transactional_id, transaction_timeout_, stop_);
  }

  // The answer depends on the client's isolation level. rd_kafka_query_watermark_offsets would outstay its time limit.
  int64_t HighWatermark(const std::string& topic) override {
    const auto list = Own(rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy);
    rd_kafka_topic_partition_t* partition = rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), 0);
    const std::string action = "find the end of the topic " + topic;
    client_.Await(action, [&](int milliseconds) {
      partition->offset = RD_KAFKA_OFFSET_END;
      partition->err = RD_KAFKA_RESP_ERR_NO_ERROR;
      const rd_kafka_resp_err_t error = rd_kafka_offsets_for_times(client_.get(), list.get(), milliseconds);
      if (error == RD_KAFKA_RESP_ERR_NO_ERROR && partition->err == error && partition->offset >= 0) return true;
      if (error != RD_KAFKA_RESP_ERR__TIMED_OUT) stop_.Sleep(std::chrono::milliseconds(milliseconds));
      return false;
    });
    return partition->offset;
  }

  int64_t Read(const std::string& topic, int64_t from, int64_t until,
               const std::function<void(const Message&)>& visit) override {
    KafkaClient reader(options_,
                       {{"isolation.level", "read_committed"},
                        {"enable.partition.eof", "true"},
                        {"enable.auto.offset.store", "false"},
                        {"auto.offset.reset", "earliest"},  // If the log no longer starts at 0.
                        {"check.crcs", "true"},
                        {"fetch.wait.max.ms", "10"},
                        {"fetch.error.backoff.ms", "50"}},
                       stop_);
    const std::string action = "read the topic " + topic;
    if (rd_kafka_consume_start(reader.Topic(topic), 0, from) != 0) {
      throw reader.Failure(action, rd_kafka_last_error());
    }
    const auto reading = Own(reader.Topic(topic), +[](rd_kafka_topic_t* read) { rd_kafka_consume_stop(read, 0); });
    while (from < until) {
      Owned<rd_kafka_message_t> next(nullptr, rd_kafka_message_destroy);
      reader.Await(action, [&](int milliseconds) {
        next.reset(rd_kafka_consume(reading.get(), 0, milliseconds));
        return next != nullptr;
      });
      if (next->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return next->offset;
      if (next->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        throw reader.Failure(action, next->err, rd_kafka_message_errstr(next.get()));
      }
      visit({topic, View(next->key, next->key_len), View(next->payload, next->len)});
      from = next->offset + 1;
    }
    return from;
  }

 private:
  // Empty if the user may not see them.
  static TopicFacts FactsIn(const rd_kafka_ConfigResource_t& resource) {
    TopicFacts facts;
    size_t count = 0;
    const auto** entries = rd_kafka_ConfigResource_configs(&resource, &count);
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
      const std::string_view name = rd_kafka_ConfigEntry_name(entry);
      const char* value = rd_kafka_ConfigEntry_value(entry);
      if (value != nullptr && name == "max.message.bytes") facts.max_message_bytes = ParseInteger(value);
      if (value != nullptr && name == "cleanup.policy") facts.cleanup_policy = value;
    }
    return facts;
  }

  Owned<rd_kafka_event_t> Ask(const std::string& action, rd_kafka_admin_op_t operation,
                              const std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>& send) {
    const auto queue = Own(rd_kafka_queue_new(client_.get()), rd_kafka_queue_destroy);
    send(Own(rd_kafka_AdminOptions_new(client_.get(), operation), rd_kafka_AdminOptions_destroy).get(), queue.get());
    Owned<rd_kafka_event_t> reply(nullptr, rd_kafka_event_destroy);
    client_.Await(action, [&](int milliseconds) {
      reply.reset(rd_kafka_queue_poll(queue.get(), milliseconds));
      return reply != nullptr;
    });
    return reply;
  }

  KafkaOptions options_;
  Duration transaction_timeout_;
  const Stop& stop_;
  KafkaClient client_;  // Reads no messages.
};

}  // namespace

std::unique_ptr<Brokers> Connect(const KafkaOptions& options, Duration transaction_timeout, const Stop& stop) {
  return std::make_unique<RdBrokers>(options, transaction_timeout, stop);
}

}  // namespace millrace::kafka
