#include "dialects/conduit/destinations.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "dialects/conduit/connections.h"
#include "dialects/conduit/record_format.h"
#include "engine/direct_sink.h"
#include "sinks/file.h"
#include "sinks/kafka.h"
#include "storage/path.h"
#include "storage/stream.h"
#include "storage/uri.h"

namespace millrace::conduit {
namespace {

using enum OptionType;

constexpr std::string_view kCollection = R"({{ index .Metadata "opencdc.collection" }})";
constexpr WriteOptions kAsTheyAre{.format = OutputFormat::kBytes};

Outflow OfLines(SinkPlan sink, RecordFormat format) {
  const auto shape = [format = std::move(format)](const Record& record, Arena& arena, std::span<Cell> row) {
    row[0] = Cell::Copy(Kind::kBytes, format(record).append("\n"), arena);
  };
  return {.sink = std::move(sink), .shape = shape};
}

Outflow FileDestination(const Settings& settings, const Upstream& /*upstream*/, Context& context) {
  const std::string path = settings.Text("path");
  if (IsStream(path)) return OfLines(PlanStreamSink(path, kAsTheyAre), ReadRecordFormat(settings));
  const Location file = context.locator.Local(path);
  SinkPlan sink = PlanFileSink({.folder = {file.storage, ParentOf(file.path)},
                                .name = [file](const FileFacts&, uint64_t) { return std::string(NameOf(file.path)); },
                                .write = kAsTheyAre});
  sink.file_name = NameOf(file.path);
  sink.unless_alone = Error(Fault::kUsage, "several nodes would append to one file", "keep the state in a folder");
  Outflow destination = OfLines(std::move(sink), ReadRecordFormat(settings));
  destination.is_exclusive = true;
  return destination;
}

class LogSink final : public DirectSink {
 public:
  explicit LogSink(LogLevel level) : level_(level) {}

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    for (const Row row : packet.batch->selection()) Log(level_, packet.batch->Record(row).text());
  }

 private:
  LogLevel level_;
};

Outflow LogDestination(const Settings& settings, const Upstream& /*upstream*/, Context& /*context*/) {
  const std::string word = settings.Text("level");
  const LogLevel level = word == "error"  ? LogLevel::kError
                         : word == "warn" ? LogLevel::kWarning
                         : word == "info" ? LogLevel::kInfo
                                          : LogLevel::kDebug;
  const std::string lead = settings.Text("message") + (settings.Has("message") ? " record=" : "record=");
  return {
      .sink = {.make = [level] { return std::make_unique<LogSink>(level); }},
      .shape = [lead, format = ReadRecordFormat(settings)](const Record& record, Arena& arena, std::span<Cell> row) {
        row[0] = Cell::Copy(Kind::kBytes, lead + format(record), arena);
      }};
}

Outflow KafkaDestination(const Settings& settings, const Upstream& /*upstream*/, Context& context) {
  Problems& problems = context.problems;
  KafkaSinkOptions options{
      .transactions = {.client = ReadBrokers(settings)},
      .recipe = {.topic = Template::Compile(ConfigNode::Scalar("${topic}"), Template::Escaping::kNone, problems),
                 .key = Expression::Compile(ConfigNode::Scalar("message_key"), problems),
                 .value = Expression::Compile(ConfigNode::Scalar("message_value"), problems),
                 .format = kafka::ValueFormat::kBytes},
      .create_topics = true};
  KafkaOptions& client = options.transactions.client;
  if (const auto objection = client.Set("compression.type", settings.Text("compression"))) {
    settings.Refuse("compression", *objection);
  }
  if (const Duration timeout = settings.Interval("deliveryTimeout"); timeout > Duration::zero()) {
    client.timeout = std::clamp<Duration>(timeout, std::chrono::seconds(1), std::chrono::minutes(5));
  }
  if (settings.Has("batchBytes")) {
    options.max_message = std::clamp<int64_t>(settings.Integer("batchBytes"), 1, 512 << 20);
  }
  if (settings.Text("acks") != "all") Warn(settings, "acks", "messages are sent in transactions, which need acks: all");
  if (const std::string topic = settings.Text("topic"); topic.find("{{") == std::string::npos) {
    if (const auto problem = kafka::TopicNameProblem(topic)) settings.Refuse("topic", *problem);
    options.recipe.topic = Template::Compile(settings.Node("topic"), Template::Escaping::kNone, problems);
  }

  const auto shape = [topic = GoTemplate(settings.Node("topic"), problems), format = ReadRecordFormat(settings)](
                         const Record& record, Arena& arena, std::span<Cell> row) {
    row[0] = Cell::Copy(Kind::kText, topic.Render(record), arena);
    if (const auto problem = kafka::TopicNameProblem(row[0].text())) {
      throw Error(Fault::kBadRecord, *problem, "set the destination's topic");
    }
    row[1] = record.key().is_null() ? Cell::Null() : Cell::Copy(Kind::kBytes, BytesOf(record.key()), arena);
    row[2] = Cell::Copy(Kind::kBytes, format(record), arena);
  };
  return {.sink = PlanKafkaSink(std::move(options), context.stop),
          .columns = {"topic", "message_key", "message_value"},
          .shape = shape};
}

std::string S3Line(const Record& record) {
  const auto text = [](const Value& data, std::string_view what) {
    const std::string bytes = BytesOf(data);
    if (IsUtf8(bytes)) return GoJson(bytes);
    throw Error(Fault::kBadRecord, fmt::format("the {} is not UTF-8, so the format json would garble it", what),
                "give the destination a base64.encode processor");
  };
  return fmt::format(R"({{"Operation":"{}","Position":{},"Payload":{},"Key":{},"Metadata":{}}})", record.operation(),
                     GoJson(record.position()), text(record.after(), "payload"), text(record.key(), "key"),
                     GoJson(record.metadata()));
}

Outflow S3Destination(const Settings& settings, const Upstream& /*upstream*/, Context& context) {
  if (settings.Text("format") == "parquet") {
    settings.Refuse("format", "only the format json is written", "format: json");
  }
  ConfigNode login = ConfigNode::Map(settings.place());
  for (const auto& [option, native] : {std::pair("aws.accessKeyId", "access_key"), std::pair("aws.region", "region"),
                                       std::pair("aws.secretAccessKey", "secret_key")}) {
    if (settings.Has(option)) login.Add(native, settings.Node(option));
  }
  ConfigNode uri = settings.Node("aws.bucket");
  uri.text = fmt::format("s3://{}/{}", uri.text, EscapePercentSigns(settings.Text("prefix")));
  const Location folder = settings.Has("aws.bucket")
                              ? context.locator.Locate(uri, Settings(ConnectionSpec(), login, context.problems))
                              : context.locator.Local(".");
  const auto name = [](const FileFacts&, uint64_t) {
    return fmt::format("{}.json", Duration(WallNow().time_since_epoch()).count());
  };
  FileSinkOptions objects{.mode = FileSinkOptions::Mode::kRolled, .folder = folder, .name = name, .write = kAsTheyAre};
  if (settings.Integer("sdk.batch.size") > 0) objects.roll_records = settings.Integer("sdk.batch.size");
  objects.roll_every = std::max<Duration>(settings.Interval("sdk.batch.delay"), std::chrono::seconds(1));
  return OfLines(PlanFileSink(std::move(objects)), S3Line);
}

using DestinationPlugin = Plugin<Outflow(const Settings& settings, const Upstream& upstream, Context& context)>;

Option Choice(std::string_view name, std::string_view help, std::vector<std::string_view> choices) {
  const std::string_view first = choices[0];
  return {.name = name, .type = kChoice, .help = help, .fallback = first, .choices = std::move(choices)};
}

Spec SpecOf(std::string_view name, std::vector<Option> own) {
  own.insert(own.end(),
             {{"sdk.rate.perSecond", kText, "The most records in a second; 0 is no limit.", "0"},
              {"sdk.rate.burst", kInteger, "How many may go at once.", "1"},
              Choice("sdk.record.format", "For file, log and kafka.", {"opencdc/json", "debezium/json", "template"}),
              {"sdk.record.format.options", kText, "The template, or Debezium's options."}});
  return {.name = name, .options = WithSdkOptions(std::move(own))};
}

const std::vector<DestinationPlugin>& Catalog() {
  static const std::vector<DestinationPlugin> catalog{
      {SpecOf("sftp", WithSftpOptions({})), SftpDestination},
      {SpecOf("file", {Required("path", kText, "The file to append to.")}), FileDestination},
      {SpecOf("log", {Choice("level", "Of the log lines.", {"info", "trace", "debug", "warn", "error"}),
                      {"message", kText, "What they start with."}}),
       LogDestination},
      {SpecOf("kafka",
              WithBrokerOptions({{"topic", kText, "A template.", kCollection},
                                 Choice("acks", "It is always all.", {"all", "one", "none"}),
                                 Choice("compression", "Of batches.", {"snappy", "none", "gzip", "lz4", "zstd"}),
                                 {"batchBytes", kInteger, "The largest message. The topic's by default."},
                                 {"deliveryTimeout", kDuration, "The longest wait for the brokers."}})),
       KafkaDestination},
      {SpecOf("s3", {{"aws.accessKeyId", kText, "The ID of the access key."},
                     {"aws.secretAccessKey", kSecret, "Its secret."},
                     {"aws.region", kText, "The bucket's."},
                     Required("aws.bucket", kText, "The bucket's name."),
                     {"prefix", kText, "A folder in it."},
                     Choice("format", "Of the objects.", {"json", "parquet"})}),
       S3Destination},
      {SpecOf("postgres", {Required("url", kText, "postgresql://user:password@host:port/database"),
                           {"table", kText, "A template.", kCollection},
                           {"key", kText, "A column to upsert by, where a record's key is not structured."}}),
       PostgresDestination},
  };
  return catalog;
}

}  // namespace

std::optional<Outflow> ReadDestination(const Settings& connector, const std::string& id, const Upstream& upstream,
                                       Context& context) {
  const DestinationPlugin* plugin = FindPlugin(connector.Node("plugin"), Catalog(), "destination", context.problems);
  if (plugin == nullptr) return std::nullopt;
  const Settings settings = ReadSettings(connector, plugin->spec);
  CheckSdkSettings(settings);
  Outflow destination = plugin->build(settings, upstream, context);
  destination.id = id;

  const std::string rate = settings.Text("sdk.rate.perSecond");
  destination.per_second = std::strtod(rate.c_str(), nullptr);
  destination.burst = std::clamp<int64_t>(settings.Integer("sdk.rate.burst"), 1, 1'000'000);
  if (!IsJsonNumber(rate) || (destination.per_second != 0 && destination.per_second < 0.001)) {
    settings.Refuse("sdk.rate.perSecond", "a rate is 0, or a number from 0.001 up");
  }
  const Duration delay = settings.Interval("sdk.batch.delay");
  std::optional<Duration>& commit_every = destination.sink.pacing.commit_every;
  if (delay > Duration::zero()) commit_every = std::min(delay, commit_every.value_or(delay));
  return destination;
}

}  // namespace millrace::conduit
