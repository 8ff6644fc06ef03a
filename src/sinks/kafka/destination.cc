#include "sinks/kafka/destination.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/retry.h"

namespace millrace::kafka {
namespace {

bool IsCompacted(const TopicFacts& facts) {
  return facts.cleanup_policy.value_or("").find("compact") != std::string::npos;
}

}  // namespace

SizeLimit LimitMemory::Recall(const std::string& topic) {
  const std::lock_guard lock(mutex_);
  return limits_[topic];
}

void LimitMemory::Keep(const std::string& topic, const SizeLimit& limit) {
  const std::lock_guard lock(mutex_);
  limits_[topic] = limit;
}

KafkaDestination::KafkaDestination(std::unique_ptr<Brokers> brokers, TransactionOptions options,
                                   std::shared_ptr<LimitMemory> limits, const Stop& stop)
    : brokers_(std::move(brokers)), options_(std::move(options)), limits_(std::move(limits)), stop_(stop) {}

KafkaDestination::~KafkaDestination() {
  for (const auto& [name, topic] : topics_) limits_->Keep(name, topic.limit);
}

template <typename Calls>
void KafkaDestination::Produce(Calls calls) {
  try {
    calls();
  } catch (const TooLarge& refusal) {
    topics_.at(refusal.topic).limit.Refused(refusal.size);
    throw;
  } catch (const Error& error) {
    if (error.fault() != Fault::kFenced) throw;
    // Going on would take the id back from a successor, but a timeout is no reason to stop.
    producer_.reset();
    if (claimed_ && ReadProgress().epoch() > progress_->epoch()) {
      throw Error(Fault::kFenced, fmt::format("another process has taken this flow over in {}", options_.client.name()),
                  "run the flow only once, or on every node with the same PostgreSQL --state");
    }
    throw Error(Fault::kInterrupted, error.what(),
                "no other process has committed, so the transaction may have timed out; lengthen transaction_timeout");
  }
}

// The order matters. Only when the previous producer is fenced does the progress stand still, and only a committed
// claim tells that producer why it was.
Destination::History KafkaDestination::TakeOver(const std::string& key, int64_t epoch, uint64_t known) {
  key_ = key;
  const TopicFacts facts = Describe(options_.progress_topic, true);
  RequireFitForProgress(options_.progress_topic, facts);
  if (!facts.cleanup_policy) {
    LogWarning("{} does not tell whether the topic {} is compacted; if it is not, this flow's progress will expire",
               options_.client.name(), options_.progress_topic);
  }
  Note(options_.progress_topic, facts);

  Produce([&] { producer_ = brokers_->StartProducer(options_.id_prefix + key_); });
  progress_ = ReadProgress();
  if (epoch != 0 && progress_->epoch() > epoch) {
    throw Error(Fault::kInterrupted,
                fmt::format("another node has taken this work over in {}", options_.client.name()));
  }
  History history = progress_->TakeHistory(known);
  Produce([&] {
    progress_->Claim(epoch != 0 ? epoch : progress_->epoch() + 1, [&](const Message& head) { SendProgress(head); });
    producer_->Commit();
  });
  claimed_ = true;
  return history;
}

// A reader of committed messages stops at the first open transaction. That may be another flow's, with our last commit
// behind it, so nothing short of the high watermark will do.
Progress KafkaDestination::ReadProgress() {
  constexpr RetryPolicy kPauses{.delay = std::chrono::milliseconds(1), .max_delay = std::chrono::seconds(1)};
  constexpr Duration kTimeoutCheck = std::chrono::seconds(10);  // How often brokers look for expired transactions.
  const std::string& topic = options_.progress_topic;
  const Instant deadline = Now() + options_.timeout + kTimeoutCheck + options_.client.timeout;
  Progress progress(topic, key_);
  const int64_t end = brokers_->HighWatermark(topic);
  for (int64_t offset = 0, reads = 1; offset < end; ++reads) {
    offset = brokers_->Read(topic, offset, end, [&](const Message& message) { progress.Read(message); });
    if (offset < end && (Now() > deadline || !stop_.Sleep(kPauses.DelayAfter(static_cast<int>(reads))))) {
      throw Error(Fault::kUnavailable,
                  fmt::format("cannot read the topic {} in {} past offset {}, where a transaction is still open", topic,
                              options_.client.name(), offset),
                  "wait for it to time out, or look for it with kafka-transactions.sh find-hanging");
    }
  }
  return progress;
}

void KafkaDestination::Settle() {
  Produce([&] { producer_->Flush(); });
}

// Progress goes last, so that a transaction is open in that topic only for a moment.
void KafkaDestination::Commit(const CommitRecord& record, bool replaces) {
  Produce([&] {
    producer_->Flush();
    for (auto& [name, topic] : topics_) topic.unflushed = 0;
    progress_->Append(record, replaces, topics_.at(options_.progress_topic).limit.batch(),
                      [&](const Message& message) { SendProgress(message); });
    producer_->Commit();
  });
}

TopicFacts KafkaDestination::Describe(const std::string& topic, bool create) {
  std::optional<TopicFacts> facts = brokers_->Describe(topic);
  if (!facts && create) {
    brokers_->Create(topic, topic == options_.progress_topic);
    LogInfo("created the topic {} in {}", topic, options_.client.name());
    facts = brokers_->Describe(topic);
  }
  if (!facts) throw NoSuchTopic(topic, options_.client);
  return *facts;
}

void KafkaDestination::Note(const std::string& topic, const TopicFacts& facts) {
  Topic& noted = topics_[topic] = {limits_->Recall(topic), IsCompacted(facts)};
  noted.limit.Told(facts.max_message_bytes);
}

void KafkaDestination::Open(std::string_view topic, bool create, bool has_keys) {
  if (topics_.contains(topic)) return;
  const std::string name(topic);
  const TopicFacts facts = Describe(name, create);
  RequireFitForMessages(name, facts, has_keys);
  Note(name, facts);
}

std::optional<std::string> KafkaDestination::Add(const Message& message, uint64_t max_size) {
  if (message.topic == options_.progress_topic) return fmt::format("the topic {} is for progress only", message.topic);
  Topic& topic = topics_.find(message.topic)->second;
  if (topic.compacted && !message.key) {
    return fmt::format("the key is null, but the topic {} is compacted and needs one", message.topic);
  }
  const uint64_t size = message.Size();
  if (size > max_size) return fmt::format("the message has {} bytes, and max_message is {}", size, max_size);
  if (!topic.limit.Allows(size, [&] { return IsAcceptedAlone(message); })) {
    return fmt::format("the message has {} bytes, and the topic {} takes no more than {}; raise its max.message.bytes",
                       size, message.topic, topic.limit.largest());
  }
  Produce([&] { Send(message, size, topic); });
  return std::nullopt;
}

// The trial's transaction is never committed.
bool KafkaDestination::IsAcceptedAlone(const Message& message) {
  try {
    const std::unique_ptr<Producer> trial = brokers_->StartProducer(options_.id_prefix + key_ + ".trial");
    trial->Send(message);
    trial->Flush();
    return true;
  } catch (const TooLarge&) {
    return false;
  } catch (const Error& error) {
    if (error.fault() != Fault::kFenced) throw;
    throw Error(Fault::kInterrupted, error.what());
  }
}

// A producer has one batch size for all topics. To keep a topic's batches smaller, less must be waiting at a time.
void KafkaDestination::Send(const Message& message, uint64_t size, Topic& topic) {
  if (topic.limit.batch() < kBatchBytes && topic.unflushed > 0 && topic.unflushed + size > topic.limit.batch()) {
    producer_->Flush();
    topic.unflushed = 0;
  }
  producer_->Send(message);
  topic.unflushed += size;
}

void KafkaDestination::SendProgress(const Message& message) {
  Send(message, message.Size(), topics_.at(options_.progress_topic));
}

void RequireFitForProgress(const std::string& topic, const TopicFacts& facts) {
  if (facts.cleanup_policy.value_or("compact") == "compact") return;
  throw Error(Fault::kUsage,
              fmt::format("the topic {} has cleanup.policy={}, so the progress that is kept there would expire", topic,
                          *facts.cleanup_policy),
              "set its cleanup.policy to compact, or name another progress_topic");
}

void RequireFitForMessages(const std::string& topic, const TopicFacts& facts, bool has_keys) {
  if (has_keys || !IsCompacted(facts)) return;
  throw Error(Fault::kUsage, fmt::format("the topic {} is compacted, so every message needs a key", topic),
              "give the sink a key");
}

Error NoSuchTopic(const std::string& topic, const KafkaOptions& client) {
  return {Fault::kUnavailable, fmt::format("{} has no topic {}", client.name(), topic),
          "create it, or give the sink create: true"};
}

}  // namespace millrace::kafka
