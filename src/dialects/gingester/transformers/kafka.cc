// Kafka, through millrace's client.

#include <librdkafka/rdkafka.h>

#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "format/repair.h"
#include "net/kafka_client.h"

namespace millrace::gingester {
namespace {

KafkaOptions OptionsOf(const Setup& s) {
  KafkaOptions options;
  for (const auto& [name, value] : s.Get("properties").children()) {
    if (name == "bootstrap.servers") {
      options.brokers = AsText(*value);
    } else if (name.ends_with("serializer")) {
      if (!AsText(*value).ends_with("ByteArraySerializer") && !AsText(*value).ends_with("ByteArrayDeserializer")) {
        Refuse(name + " is not supported");
      }
    } else if (const std::optional<std::string> objection = options.Set(name, AsText(*value))) {
      Refuse(*objection, "properties are those of librdkafka");
    }
  }
  if (options.brokers.empty()) Refuse("its properties need bootstrap.servers");
  return options;
}

Type TypeFrom(const Setup& s, std::string_view parameter) {
  const std::string name =
      ReplaceAll(s.String(parameter).substr(s.String(parameter).rfind('.') + 1), "Deserializer", "");
  if (name != "ByteArray" && name != "String") Refuse(fmt::format("{} can be ByteArray or String", parameter));
  return name == "String" ? kText : kBytes;
}

Item ItemOf(const void* data, size_t size, Type type) {
  std::string bytes(std::string_view(static_cast<const char*>(data), size));
  return Item::Text(type == kText ? RepairUtf8(std::move(bytes)) : std::move(bytes), type);
}

class Consumer {
 public:
  explicit Consumer(Setup& s)
      : options_(OptionsOf(s)),
        topics_(s.Strings("topics")),
        poll_(s.Integer("pollSeconds", 0)),
        patience_(s.Integer("patience")),
        commits_every_(kCommitsEvery[s.Choice("commitMode", {"PER_POLL", "PER_RECORD", "NEVER"})]),
        key_type_(TypeFrom(s, "keyDeserializer")),
        value_type_(s.out = TypeFrom(s, "valueDeserializer")),
        stop_(s.stop) {
    if (patience_ < 0) s.traits |= kEndless;
    if (topics_.empty()) Refuse("it needs topics");
    if (!options_.properties.contains("group.id")) Refuse("its properties need group.id");
  }

  void operator()(V v) const {
    KafkaClient client(options_, {{"enable.auto.commit", "false"}, {"enable.auto.offset.store", "false"}}, stop_);
    client.Await("reach the brokers", [&](int milliseconds) {
      const rd_kafka_metadata_t* metadata = nullptr;
      const bool answered =
          rd_kafka_metadata(client.get(), 0, nullptr, &metadata, milliseconds) == RD_KAFKA_RESP_ERR_NO_ERROR;
      if (answered) rd_kafka_metadata_destroy(metadata);
      return answered;
    });
    rd_kafka_poll_set_consumer(client.get());
    const std::unique_ptr<rd_kafka_topic_partition_list_t, decltype(&rd_kafka_topic_partition_list_destroy)> list(
        rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy);
    for (const std::string& topic : topics_) {
      rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
    }
    if (const int code = rd_kafka_subscribe(client.get(), list.get()); code != 0) {
      throw client.Failure("subscribe", code);
    }
    for (int64_t empty = 0; patience_ < 0 || empty <= patience_;) empty = Poll(client, v) ? 0 : empty + 1;
  }

 private:
  static constexpr size_t kLongestPoll = 500;
  static constexpr std::array<size_t, 3> kCommitsEvery{kLongestPoll, 1, 0};

  // Emits what comes at once, and commits it. Returns whether there was any.
  bool Poll(KafkaClient& client, V v) const {
    size_t count = 0;
    for (const Instant end = Now() + poll_; count < (commits_every_ == 1 ? 1 : kLongestPoll);) {
      if (count == 0) circuit::HeedInterrupt();
      const std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> message(
          rd_kafka_consumer_poll(client.get(), count == 0 ? 100 : 0), rd_kafka_message_destroy);
      if (!message && (count > 0 || Now() >= end)) break;
      if (!message) continue;
      if (message->err != 0) {
        v.out.Fail(v.context, client.Failure("consume", message->err, rd_kafka_message_errstr(message.get())));
        continue;
      }
      v.Emit(ItemOf(message->payload, message->len, value_type_), "key",
             message->key != nullptr ? ItemOf(message->key, message->key_len, key_type_) : Item());
      rd_kafka_offset_store(message->rkt, message->partition, message->offset);
      ++count;
    }
    const int code = count > 0 && commits_every_ > 0 ? rd_kafka_commit(client.get(), nullptr, /*async=*/0) : 0;
    if (code != 0) v.out.Fail(v.context, client.Failure("commit the position", code));
    return count > 0;
  }

  KafkaOptions options_;
  std::vector<std::string> topics_;
  std::chrono::seconds poll_;
  int64_t patience_;
  size_t commits_every_;
  Type key_type_;
  Type value_type_;
  const Stop& stop_;
};

class Producer {
 public:
  Producer(const KafkaOptions& options, const Stop& stop)
      : client_(options, {}, stop, [this](const rd_kafka_message_t& message) {
          if (message.err == 0) return;
          ++lost_;
          last_error_ = message.err;
        }) {}

  void Send(const std::string& topic, const Item& key, const std::string& value) {
    const std::string key_bytes = key.type() == kBytes                          ? key.text()
                                  : key.type() == kJson && key.tree().is_text() ? key.tree().text()
                                                                                : Display(key);
    client_.Await("send to " + topic, [&](int milliseconds) {
      const bool is_queued =
          rd_kafka_produce(client_.Topic(topic), RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY,
                           const_cast<char*>(value.data()), value.size(), key.is_null() ? nullptr : key_bytes.data(),
                           key.is_null() ? 0 : key_bytes.size(), nullptr) == 0;
      if (!is_queued && rd_kafka_last_error() != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        throw client_.Failure("send to " + topic, rd_kafka_last_error());
      }
      rd_kafka_poll(client_.get(), is_queued ? 0 : milliseconds);
      return is_queued;
    });
  }

  void Finish() {
    client_.Await("deliver the messages", [&](int milliseconds) {
      return rd_kafka_flush(client_.get(), milliseconds) == RD_KAFKA_RESP_ERR_NO_ERROR;
    });
    if (lost_ > 0) throw client_.Failure(fmt::format("deliver {} of the messages", lost_), last_error_);
  }

 private:
  size_t lost_ = 0;
  int last_error_ = 0;
  KafkaClient client_;
};

Behaviour Produce(Setup& s) {
  KafkaOptions options = OptionsOf(s);
  // As Java's producer does.
  options.properties.insert({{"partitioner", "murmur2_random"}, {"allow.auto.create.topics", "true"}});
  if (!options.properties.contains("acks")) options.properties.try_emplace("enable.idempotence", "true");
  return [options, topic = s.Template("topic"), key = s.KeyOf("key"), &stop = s.stop,
          producer = std::shared_ptr<Producer>()](V v) mutable {
    if (v.finishing()) {
      if (producer) producer->Finish();
      return;
    }
    if (!producer) producer = std::make_shared<Producer>(options, stop);
    producer->Send(topic(v), key.Find(v.context), v.in.text());
    v.Emit(v.in);
  };
}

}  // namespace

Family KafkaTransformers() {
  return {"Kafka",
          {
              {"KafkaConsume", kAny, kBytes,
               "; topics... properties{} pollSeconds=10 patience=-1 commitMode=PER_POLL keyDeserializer=ByteArray "
               "valueDeserializer=ByteArray",
               [](Setup& s) -> Behaviour { return Consumer(s); }},
              {"KafkaProduce", kBytes, kSame, "; topic~ properties{} key=key", Produce, kFinishes},
          }};
}

}  // namespace millrace::gingester
