#include "sinks/kafka.h"

#include <fmt/core.h>

#include "base/text.h"

namespace millrace {
namespace {

class KafkaTarget final : public Target {
 public:
  KafkaTarget(kafka::KafkaDestination& destination, std::shared_ptr<const KafkaSinkOptions> options)
      : destination_(destination), options_(std::move(options)) {
    if (destination.options() != options_->transactions) {
      throw Error(Fault::kUsage,
                  fmt::format("two sinks write to {} with different options", destination.options().client.name()),
                  "they share one producer, so give them the same login, timeouts, properties and progress_topic");
    }
    if (options_->recipe.topic.is_constant()) Open(options_->recipe.topic.prefix());
  }

  std::unique_ptr<Encoder> MakeEncoder() override { return kafka::MakeEncoder(options_->recipe); }

  std::vector<Refusal> Load(const std::vector<std::string>& /*columns*/, const Encoded& rows) override {
    std::vector<Refusal> refusals;
    kafka::Message message;
    for (size_t index = 0; index < rows.ends.size(); ++index) {
      message.Unpack(rows.Record(index));
      Open(message.topic);
      if (auto reason = destination_.Add(message, options_->max_message))
        refusals.push_back({index, std::move(*reason)});
    }
    return refusals;
  }

 private:
  void Open(std::string_view topic) {
    destination_.Open(topic, options_->create_topics, options_->recipe.key.has_value());
  }

  kafka::KafkaDestination& destination_;
  std::shared_ptr<const KafkaSinkOptions> options_;
};

// Starts no producer, which would fence a running flow.
void Probe(const KafkaSinkOptions& options) {
  const std::unique_ptr<kafka::Brokers> brokers = options.connect();
  const std::string& progress = options.transactions.progress_topic;
  if (const auto facts = brokers->Describe(progress)) kafka::RequireFitForProgress(progress, *facts);
  if (!options.recipe.topic.is_constant()) return;
  const std::string& topic = options.recipe.topic.prefix();
  if (const auto facts = brokers->Describe(topic)) {
    kafka::RequireFitForMessages(topic, *facts, options.recipe.key.has_value());
  } else if (!options.create_topics) {
    throw kafka::NoSuchTopic(topic, options.transactions.client);
  }
}

kafka::Recipe ReadRecipe(const Settings& settings) {
  Problems& problems = settings.problems();
  kafka::Recipe recipe;
  if (const size_t mistakes = problems.size(); settings.Has("topic")) {
    recipe.topic = Template::Compile(settings.Node("topic"), Template::Escaping::kPartOfName, problems);
    const auto problem = kafka::TopicNameProblem(recipe.topic.prefix() + (recipe.topic.is_constant() ? "" : "x"));
    if (problem && problems.size() == mistakes) settings.Refuse("topic", *problem, "orders, or orders-${region}");
  }
  if (settings.Has("key")) recipe.key = Expression::Compile(settings.Node("key"), problems);
  if (settings.Has("value")) recipe.value = Expression::Compile(settings.Node("value"), problems);
  if (settings.Text("format") == "text") recipe.format = kafka::ValueFormat::kText;
  if (settings.Text("format") == "bytes") recipe.format = kafka::ValueFormat::kBytes;

  const ConfigNode headers = settings.Node("headers");
  if (headers.type == ConfigNode::Type::kScalar) {
    recipe.more_headers = Expression::Compile(headers, problems);
  } else if (headers.type == ConfigNode::Type::kList) {
    settings.Refuse("headers", "headers cannot be a list", "headers: {source: '${file_name()}'}");
  } else {
    for (const ConfigNode& header : headers.children) {
      if (header.type == ConfigNode::Type::kScalar) {
        recipe.headers.emplace_back(header.key, Template::Compile(header, Template::Escaping::kNone, problems));
      } else {
        problems.Add(header.place, fmt::format("the header {} must be text", Quoted(header.key)), "put it in quotes");
      }
    }
  }
  return recipe;
}

SinkPlan Build(const Settings& settings, BuildContext& context) {
  const auto local_path = [&](const std::string& name) { return context.locator.Local(name).path; };
  KafkaSinkOptions options{.transactions = {.client = ReadKafkaOptions(settings, local_path),
                                            .progress_topic = settings.Text("progress_topic"),
                                            .id_prefix = settings.Text("id_prefix"),
                                            .timeout = settings.Interval("transaction_timeout")},
                           .recipe = ReadRecipe(settings),
                           .create_topics = settings.Boolean("create"),
                           .max_message = settings.Size("max_message")};
  const kafka::TransactionOptions& transactions = options.transactions;
  if (const auto problem = kafka::TopicNameProblem(transactions.progress_topic)) {
    settings.Refuse("progress_topic", *problem, "millrace-progress");
  } else if (options.recipe.topic.text() == transactions.progress_topic) {
    settings.Refuse("topic", "that topic holds the flow's progress", "write to another, or change progress_topic");
  }
  if (transactions.timeout < std::chrono::seconds(1) || transactions.timeout > std::chrono::hours(24)) {
    settings.Refuse("transaction_timeout", "transaction_timeout must be from 1s to 1d", "transaction_timeout: 60s");
  }
  if (options.max_message == 0 || options.max_message > 512 << 20) {
    settings.Refuse("max_message", "max_message must be from 1 to 512MiB", "max_message: 1MB");
  }
  return PlanKafkaSink(std::move(options), context.stop);
}

}  // namespace

SinkPlan PlanKafkaSink(KafkaSinkOptions options, const Stop& stop) {
  if (!options.connect) {
    options.connect = [with = options.transactions, &stop] { return kafka::Connect(with.client, with.timeout, stop); };
  }
  const auto shared = std::make_shared<const KafkaSinkOptions>(std::move(options));
  const auto limits = std::make_shared<kafka::LimitMemory>();
  TargetPlan target{
      .server = shared->transactions.client.name(),
      .name = shared->recipe.topic.text(),
      .connect =
          [=, &stop] {
            return std::make_unique<kafka::KafkaDestination>(shared->connect(), shared->transactions, limits, stop);
          },
      .make =
          [=](Destination& destination) {
            return std::make_unique<KafkaTarget>(dynamic_cast<kafka::KafkaDestination&>(destination), shared);
          },
      .probe = [=] { Probe(*shared); },
  };
  return {.target = std::move(target), .pacing = {.commit_every = shared->transactions.timeout / 4}};
}

const SinkComponent& KafkaSinkComponent() {
  static const SinkComponent component{
      {.name = "kafka",
       .summary = "Writes each record as a message, in transactions: see docs/kafka.md.",
       .options = WithKafkaOptions({
           {.name = "topic", .type = OptionType::kText, .help = "It may hold ${expression}.", .required = true},
           {"key", OptionType::kAny, "An expression. Messages with the same key go to the same partition."},
           {"value", OptionType::kAny, "An expression, or a map of them, to send in place of the record."},
           {.name = "format",
            .type = OptionType::kChoice,
            .help = "How the value is written.",
            .fallback = "json",
            .choices = {"json", "text", "bytes"}},
           {"headers", OptionType::kAny,
            "Names and values, which may hold ${expression}; or one expression that gives an object."},
           {"create", OptionType::kBoolean, "Makes a missing topic, with the brokers' defaults.", "false"},
           {"max_message", OptionType::kSize, "A larger one is rejected, as is one over the topic's limit.", "64MiB"},
           {"progress_topic", OptionType::kText, "Where commits are kept. It is made if missing.", "millrace-progress"},
           {"id_prefix", OptionType::kText, "What transactional ids start with.", "millrace-"},
           {"transaction_timeout", OptionType::kDuration, "When the brokers abort a transaction.", "60s"},
       }),
       .example = "kafka: {brokers: 'kafka1:9092', topic: orders, key: order_id}"},
      &Build};
  return component;
}

}  // namespace millrace
