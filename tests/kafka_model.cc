#include "kafka_model.h"

#include <set>
#include <utility>

namespace millrace {
namespace {

using kafka::Message;

// Does a request's work under the lock, between the two chances to fail.
void Request(const KafkaModel::Hazard& hazard, std::mutex& mutex, const std::string& what,
             const std::function<void()>& work) {
  hazard(what);
  {
    const std::lock_guard lock(mutex);
    work();
  }
  hazard("confirm " + what);
}

}  // namespace

class KafkaModel::Producer final : public kafka::Producer {
 public:
  Producer(KafkaModel& model, Hazard hazard, const std::string& id) : model_(model), hazard_(std::move(hazard)) {
    Request(hazard_, model_.mutex_, "start a producer", [&] {
      id_ = &model_.ids_[id];
      Finish(*id_);
      epoch_ = ++id_->epoch;
      for (auto& [name, topic] : model_.topics_) Compact(topic);
    });
  }

  ~Producer() override {
    try {
      Request(hazard_, model_.mutex_, "abort", [&] {
        if (epoch_ == id_->epoch && id_->transaction && *id_->transaction == Status::kOpen) Finish(*id_);
      });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the transaction stays open.
    }
  }

  // Messages linger, and some are on their way before anyone asks.
  void Send(const Message& message) override {
    constexpr size_t kMostLingering = 5;
    waiting_.push_back({std::string(message.topic),
                        message.Size(),
                        {std::optional<std::string>(message.key), std::optional<std::string>(message.value)}});
    if (waiting_.size() == kMostLingering) Flush();
  }

  void Flush() override {
    constexpr uint64_t kBatchHeader = 61;
    while (!waiting_.empty()) {
      size_t count = 1;
      uint64_t size = waiting_[0].size;
      while (count < waiting_.size() && waiting_[count].topic == waiting_[0].topic &&
             size + waiting_[count].size <= kafka::kBatchBytes) {
        size += waiting_[count++].size - kBatchHeader;
      }
      Request(hazard_, model_.mutex_, "produce", [&] { Append(count, size); });
      waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<ptrdiff_t>(count));
    }
  }

  void Commit() override {
    Flush();
    Request(hazard_, model_.mutex_, "commit", [&] {
      RequireUsable();
      *id_->transaction = Status::kCommitting;
    });
  }

 private:
  struct Waiting {
    std::string topic;
    uint64_t size;
    Entry entry;
  };

  void RequireUsable() const {
    MILLRACE_CHECK(!spoiled_);
    if (epoch_ != id_->epoch) throw Error(Fault::kFenced, "the producer's epoch is old");
  }

  void Append(size_t count, uint64_t size) {
    RequireUsable();
    Topic& topic = model_.topics_.at(waiting_[0].topic);
    spoiled_ = size > topic.options.limit;
    if (spoiled_) throw kafka::TooLarge(waiting_[0].topic, waiting_[0].size);
    if (!id_->transaction || *id_->transaction != Status::kOpen) {
      Finish(*id_);
      id_->transaction = std::make_shared<Status>(Status::kOpen);
    }
    for (size_t i = 0; i < count; ++i) {
      MILLRACE_CHECK(waiting_[i].entry.key || topic.options.policy != "compact");
      (topic.log[topic.end++] = waiting_[i].entry).transaction = id_->transaction;
    }
  }

  KafkaModel& model_;
  Hazard hazard_;
  Id* id_ = nullptr;
  int epoch_ = 0;
  bool spoiled_ = false;
  std::vector<Waiting> waiting_;
};

class KafkaModel::Brokers final : public kafka::Brokers {
 public:
  Brokers(KafkaModel& model, Hazard hazard) : model_(model), hazard_(std::move(hazard)) {}

  std::optional<kafka::TopicFacts> Describe(const std::string& topic) override {
    std::optional<kafka::TopicFacts> facts;
    Request(hazard_, model_.mutex_, "describe", [&] {
      if (!model_.topics_.contains(topic)) return;
      const TopicOptions& options = model_.topics_[topic].options;
      facts = options.tells ? kafka::TopicFacts{options.limit, options.policy} : kafka::TopicFacts{};
    });
    return facts;
  }

  void Create(const std::string& topic, bool for_progress) override {
    Request(hazard_, model_.mutex_, "create",
            [&] { model_.topics_.try_emplace(topic, TopicOptions{.policy = for_progress ? "compact" : "delete"}); });
  }

  std::unique_ptr<kafka::Producer> StartProducer(const std::string& transactional_id) override {
    return std::make_unique<Producer>(model_, hazard_, transactional_id);
  }

  int64_t HighWatermark(const std::string& topic) override {
    int64_t end = 0;
    Request(hazard_, model_.mutex_, "list offsets", [&] { end = model_.topics_.at(topic).end; });
    return end;
  }

  int64_t Read(const std::string& name, int64_t from, int64_t until,
               const std::function<void(const Message&)>& visit) override {
    Request(hazard_, model_.mutex_, "fetch", [&] {
      const Topic& topic = model_.topics_.at(name);
      until = std::min(until, LastStableOffset(topic));
      for (const auto& [offset, entry] : topic.log) {
        if (offset < from || offset >= until || *entry.transaction != Status::kCommitted) continue;
        visit({name, entry.key, entry.value});
      }
      for (auto& [id_name, id] : model_.ids_) {
        if (id.transaction && *id.transaction == Status::kCommitting) Finish(id);
      }
    });
    return until;
  }

 private:
  KafkaModel& model_;
  Hazard hazard_;
};

std::unique_ptr<kafka::Brokers> KafkaModel::Connect(Hazard hazard) {
  return std::make_unique<Brokers>(*this, std::move(hazard));
}

void KafkaModel::SetTopic(const std::string& name, const TopicOptions& options) {
  const std::lock_guard lock(mutex_);
  topics_[name].options = options;
}

void KafkaModel::TimeOutTransactions() {
  const std::lock_guard lock(mutex_);
  for (auto& [name, id] : ids_) {
    if (id.transaction && *id.transaction == Status::kOpen) ++id.epoch;
    Finish(id);
  }
}

std::vector<std::string> KafkaModel::Committed(const std::string& topic) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> messages;
  if (!topics_.contains(topic)) return messages;
  for (const auto& [offset, entry] : topics_[topic].log) {
    if (*entry.transaction != Status::kCommitting && *entry.transaction != Status::kCommitted) continue;
    messages.push_back(entry.key.value_or("") + "=" + entry.value.value_or("(none)"));
  }
  return messages;
}

int64_t KafkaModel::LastStableOffset(const Topic& topic) {
  for (const auto& [offset, entry] : topic.log) {
    if (*entry.transaction == Status::kOpen || *entry.transaction == Status::kCommitting) return offset;
  }
  return topic.end;
}

void KafkaModel::Compact(Topic& topic) {
  if (topic.options.policy != "compact") return;
  std::set<std::string> newer;
  for (int64_t offset = LastStableOffset(topic) - 1; offset >= 0; --offset) {
    if (!topic.log.contains(offset)) continue;
    const Entry& entry = topic.log[offset];
    const bool is_latest = *entry.transaction == Status::kCommitted && newer.insert(*entry.key).second;
    if (!is_latest || !entry.value) topic.log.erase(offset);
  }
}

void KafkaModel::Finish(Id& id) {
  if (const auto transaction = std::exchange(id.transaction, nullptr)) {
    *transaction = *transaction == Status::kOpen ? Status::kAborted : Status::kCommitted;
  }
}

}  // namespace millrace
