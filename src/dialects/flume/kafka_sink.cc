#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "dialects/flume/escapes.h"
#include "dialects/flume/sinks.h"
#include "expr/regex.h"
#include "sinks/kafka.h"
#include "steps/rows.h"

namespace millrace::flume {
namespace {

using enum OptionType;

const Spec& KafkaSpec() {
  static const Spec spec{
      .name = "kafka",
      .options = {{"kafka.bootstrap.servers", kText, "HOST:PORT, with commas between."},
                  {"brokerList", kText, "Its old name."},
                  {"kafka.topic", kText, "It may hold escapes.", "default-flume-topic"},
                  {"topic", kText, "Its old name."},
                  {"allowTopicOverride", kBoolean, "Whether a header can name another topic.", "true"},
                  {"topicHeader", kText, "That header.", "topic"},
                  {"useFlumeEventFormat", kBoolean, "Sends the headers and the body as an Avro record.", "false"},
                  {"flumeBatchSize", kInteger, "No effect."},
                  {"kafka.flumeBatchSize", kInteger, "No effect."},
                  {"batchSize", kInteger, "No effect."},
                  {"requiredAcks", kText, "No effect: a transaction waits for all replicas."}}};
  return spec;
}

// Avro's binary form of a count that is not negative, and of text or bytes.
void AppendAvro(uint64_t count, std::string& out) {
  for (count *= 2; count >= 0x80; count >>= 7) out += static_cast<char>(count | 0x80);
  out += static_cast<char>(count);
}

void AppendAvro(std::string_view bytes, std::string& out) {
  AppendAvro(bytes.size(), out);
  out += bytes;
}

// Makes {topic, key, value} of each body.
class MessageStep final : public Step {
 public:
  MessageStep(HeaderRecipe headers, EscapedText topic, std::string topic_header, bool as_avro)
      : headers_(std::move(headers)),
        topic_(std::move(topic)),
        topic_header_(std::move(topic_header)),
        as_avro_(as_avro) {}

  void Process(Batch& batch, Outlet& out) override {
    const Headers headers = headers_.For(out.file());
    const auto repeat = [&](const std::string& text) {
      Cell* cells = out.arena().AllocateArray<Cell>(batch.rows());
      std::fill_n(cells, batch.rows(), Cell::Copy(Kind::kText, text, out.arena()));
      return cells;
    };
    const std::string topic = headers.contains(topic_header_) ? headers.at(topic_header_) : topic_.Render(headers);
    std::vector<Batch::Column> columns{{"topic", repeat(topic)},
                                       {"value", as_avro_ ? AsAvro(batch, headers) : batch.columns()[0].cells}};
    if (headers.contains("key")) columns.push_back({"key", repeat(headers.at("key"))});
    batch.Replace(Batch::Shape::kObject, std::move(columns));
    out.Emit(batch);
  }

 private:
  // An AvroFlumeEvent is a map of the headers, then the body.
  static const Cell* AsAvro(const Batch& batch, const Headers& headers) {
    std::string event;
    AppendAvro(headers.size(), event);
    for (const auto& [name, value] : InJavaOrder(headers)) {
      AppendAvro(name, event);
      AppendAvro(value, event);
    }
    event += '\0';
    const size_t shared = event.size();
    Cell* events = batch.arena().AllocateArray<Cell>(batch.rows());
    for (const Row row : batch.selection()) {
      event.resize(shared);
      AppendAvro(batch.Record(row).text(), event);
      events[row] = Cell::Copy(Kind::kBytes, event, batch.arena());
    }
    return events;
  }

  HeaderRecipe headers_;
  EscapedText topic_;
  std::string topic_header_;  // Empty if none may name the topic.
  bool as_avro_;
};

void AddLogin(const ConfigNode& jaas, ConfigNode& properties, Problems& problems) {
  for (const char* name : {"username", "password"}) {
    Regex::Groups found;
    if (!Regex(fmt::format(R"((?s)(?:Plain|Scram)LoginModule.*\b{}\s*=\s*(["'])(.*?)\1)", name))
             .Search(jaas.text, &found)) {
      return problems.Add(jaas.key_place, "only a PlainLoginModule or a ScramLoginModule is supported",
                          "give it a username and a password, both in quotes");
    }
    properties.Add(fmt::format("sasl.{}", name), ConfigNode::Scalar(std::string(found[2]), jaas.place));
  }
}

// From the Java producer's settings to librdkafka's. Most have the same name, and an unknown one is refused later.
ConfigNode ReadProducer(const Properties& producer) {
  // Transactions decide these, or they tune the Java client's buffers.
  static const std::set<std::string_view> without_effect{"acks",
                                                         "batch.size",
                                                         "buffer.memory",
                                                         "delivery.timeout.ms",
                                                         "max.block.ms",
                                                         "max.request.size",
                                                         "enable.idempotence",
                                                         "max.in.flight.requests.per.connection",
                                                         "retries",
                                                         "key.serializer",
                                                         "receive.buffer.bytes",
                                                         "send.buffer.bytes",
                                                         "timeout.ms",
                                                         "type"};
  ConfigNode properties = ConfigNode::Map(producer.place());
  for (const ConfigNode& entry : producer.Entries()) {
    if (entry.key.starts_with("ssl.truststore.") || entry.key.starts_with("ssl.keystore.")) {
      producer.problems().Add(
          entry.key_place, fmt::format("{} is for a Java key store, which is not supported", entry.key),
          "export it as PEM, and set ssl.ca.location, ssl.certificate.location and ssl.key.location");
    } else if (entry.key == "sasl.jaas.config") {
      AddLogin(entry, properties, producer.problems());
    } else if (!without_effect.contains(entry.key) && !entry.text.empty() &&
               !entry.text.ends_with(".ByteArraySerializer")) {
      properties.Add(entry.key, entry);
    }
  }
  return properties;
}

}  // namespace

SinkMaker ReadKafkaSink(const Properties& sink, SinkContext& context) {
  const Settings settings = sink.Read(KafkaSpec());
  const auto either = [&](const char* name, const char* old_name) {
    return settings.Node(settings.Has(old_name) && !settings.Has(name) ? old_name : name);
  };
  sink.RefuseAny({"defaultPartitionId", "partitionIdHeader"}, "remove it; the header key chooses the partition");
  ConfigNode brokers = either("kafka.bootstrap.servers", "brokerList");
  if (brokers.text.empty()) {
    sink.problems().Add(sink.place(), "kafka needs the option kafka.bootstrap.servers", "add it, as HOST:PORT");
    brokers = ConfigNode::Scalar("-");
  }
  ConfigNode shared = ConfigNode::Map(sink.place());
  shared.Add("brokers", std::move(brokers))
      .Add("value", "value")
      .Add("format", "bytes")
      .Add("create", "true")
      .Add("properties", ReadProducer(sink.Below("kafka.producer")));
  sink.AddNativeOptions(shared, {"create", "progress_topic", "id_prefix", "timeout", "transaction_timeout"});

  const ConfigNode topic = either("kafka.topic", "topic");
  return [=, build = context.build, escaped = EscapedText(topic, {}, sink.problems())](const HeaderRecipe& recipe) {
    const Headers headers = recipe.For({});
    const std::string topic_header = settings.Boolean("allowTopicOverride") ? settings.Text("topicHeader") : "";
    const bool varies = headers.contains(topic_header) || topic.text.find('%') != std::string::npos;
    ConfigNode native = shared;
    native.Add("topic", varies ? ConfigNode::Scalar("${topic}") : topic);
    if (headers.contains("key")) native.Add("key", "key");
    BuildContext own = build;
    const SinkComponent& kafka = KafkaSinkComponent();
    return SinkParts{kafka.build({kafka.spec, std::move(native), settings.problems()}, own),
                     PlanCopiesOf(MessageStep(recipe, escaped, topic_header, settings.Boolean("useFlumeEventFormat")))};
  };
}

}  // namespace millrace::flume
