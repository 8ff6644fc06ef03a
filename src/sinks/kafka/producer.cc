#include "sinks/kafka/producer.h"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <bit>

#include "net/kafka_client.h"

namespace millrace::kafka {
namespace {

using Outcome = std::unique_ptr<rd_kafka_error_t, decltype([](rd_kafka_error_t* e) { rd_kafka_error_destroy(e); })>;

constexpr uint64_t kMostUnconfirmed = 8 << 20;

KafkaOptions WithDefaults(KafkaOptions options) {
  options.properties.try_emplace("partitioner", "murmur2_random");  // A key goes where Java's producer would put it.
  options.properties.try_emplace("retry.backoff.ms", "20");  // Each transaction may find the last one still ending.
  return options;
}

KafkaProperties OwnProperties(const std::string& id, Duration timeout, Duration transaction_timeout) {
  const std::string patience = Milliseconds(std::min(timeout, transaction_timeout));
  return {
      {"transactional.id", id},  // Implies idempotence and acks=all.
      {"transaction.timeout.ms", Milliseconds(transaction_timeout)},
      {"message.timeout.ms", patience},
      {"socket.timeout.ms", patience},
      {"batch.size", std::to_string(kBatchBytes)},
      // Sizes are checked before Send. A queue with a limit of its own would refuse a larger message for ever.
      {"message.max.bytes", "1000000000"},
      {"queue.buffering.max.kbytes", "2147483647"},
      {"queue.buffering.max.messages", "10000000"},
  };
}

class RdProducer final : public Producer {
 public:
  RdProducer(const KafkaOptions& options, const std::string& id, Duration transaction_timeout, const Stop& stop)
      : client_(WithDefaults(options), OwnProperties(id, options.timeout, transaction_timeout), stop,
                [this](const rd_kafka_message_t& message) { NoteDelivery(message); }) {
    Complete("take over the transactional id " + id, rd_kafka_init_transactions);
  }

  // Without an abort, consumers would be held up until the next producer starts or the transaction times out.
  ~RdProducer() override {
    constexpr int kAbortMilliseconds = 1000;
    if (in_transaction_) Outcome(rd_kafka_abort_transaction(client_.get(), kAbortMilliseconds)).reset();
  }

  void Send(const Message& message) override {
    if (!in_transaction_) Check("begin a transaction", Outcome(rd_kafka_begin_transaction(client_.get())));
    in_transaction_ = true;
    if (unconfirmed_ > kMostUnconfirmed) AwaitConfirmations();

    const uint64_t size = message.Size();
    rd_kafka_topic_t* topic = client_.Topic(message.topic);
    rd_kafka_headers_t* headers = message.headers.empty() ? nullptr : rd_kafka_headers_new(message.headers.size());
    for (const auto& [name, value] : message.headers) {
      rd_kafka_header_add(headers, Data(name), std::ssize(name), Data(value), value ? std::ssize(*value) : 0);
    }
    const std::array<rd_kafka_vu_t, 7> fields{{
        {RD_KAFKA_VTYPE_RKT, {.rkt = topic}},
        {RD_KAFKA_VTYPE_PARTITION, {.i32 = message.partition}},
        {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
        {RD_KAFKA_VTYPE_KEY, {.mem = {Data(message.key), message.key.value_or("").size()}}},
        {RD_KAFKA_VTYPE_VALUE, {.mem = {Data(message.value), message.value.value_or("").size()}}},
        {RD_KAFKA_VTYPE_HEADERS, {.headers = headers}},
        {RD_KAFKA_VTYPE_OPAQUE, {.ptr = std::bit_cast<void*>(static_cast<uintptr_t>(size))}},
    }};
    if (const Outcome outcome{rd_kafka_produceva(client_.get(), fields.data(), fields.size())}) {
      if (headers != nullptr) rd_kafka_headers_destroy(headers);
      Check(fmt::format("write to the topic {}", message.topic), outcome);
    }
    unconfirmed_ += size;
  }

  void Flush() override {
    while (unconfirmed_ > 0) {
      const uint64_t before = unconfirmed_;
      client_.Await("write messages", [&](int milliseconds) {
        rd_kafka_flush(client_.get(), milliseconds);
        ThrowIfFailed();
        return unconfirmed_ < before;
      });
    }
  }

  // librdkafka repeats a commit whose connection broke. The first copy may still be on its way, and would then end the
  // next transaction half done. A new producer has a new epoch, which shuts it out.
  void Commit() override {
    Flush();
    const int losses = client_.coordinator_losses();
    in_transaction_ = false;  // Whatever comes of it, it must not be aborted now.
    Complete("commit", rd_kafka_commit_transaction);
    rd_kafka_poll(client_.get(), 0);
    if (client_.coordinator_losses() > losses) {
      throw client_.Failure("go on after a commit", RD_KAFKA_RESP_ERR__TRANSPORT, "its connection broke meanwhile");
    }
  }

 private:
  struct FailedDelivery {
    rd_kafka_resp_err_t code;
    std::string topic;
    uint64_t size;
  };

  static char* Data(Message::Bytes bytes) {
    return bytes ? const_cast<char*>(bytes->empty() ? "" : bytes->data()) : nullptr;
  }

  // One failure takes other messages with it, and their reports may come first. Those have a local, negative code.
  void NoteDelivery(const rd_kafka_message_t& message) {
    const auto size = std::bit_cast<uintptr_t>(message._private);
    unconfirmed_ -= size;
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR && (!failed_ || (failed_->code < 0 && message.err > 0))) {
      failed_ = {message.err, rd_kafka_topic_name(message.rkt), size};
    }
  }

  void AwaitConfirmations() {
    client_.Await("write messages", [&](int milliseconds) {
      rd_kafka_poll(client_.get(), milliseconds);
      ThrowIfFailed();
      return unconfirmed_ <= kMostUnconfirmed;
    });
  }

  void ThrowIfFailed() {
    std::array<char, 512> why{};
    if (const auto fatal = rd_kafka_fatal_error(client_.get(), why.data(), why.size())) {
      throw client_.Failure("use transactions", fatal, why.data());
    }
    if (!failed_) return;
    if (failed_->code < 0) rd_kafka_flush(client_.get(), kCauseMilliseconds);
    if (failed_->code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
        failed_->code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE) {
      throw TooLarge(failed_->topic, failed_->size);
    }
    const std::string action = "write to the topic " + failed_->topic;
    if (failed_->code == RD_KAFKA_RESP_ERR__PURGE_QUEUE) {
      // The transaction had failed already. A commit, which is refused in that state, is the one call that says why.
      if (const Outcome cause{rd_kafka_commit_transaction(client_.get(), kCauseMilliseconds)}) {
        throw client_.Failure(action, rd_kafka_error_code(cause.get()), rd_kafka_error_string(cause.get()));
      }
    }
    throw client_.Failure(action, failed_->code);
  }

  void Check(std::string_view action, const Outcome& outcome) {
    if (!outcome) return;
    if (in_transaction_) rd_kafka_flush(client_.get(), kCauseMilliseconds);
    ThrowIfFailed();
    throw client_.Failure(action, rd_kafka_error_code(outcome.get()), rd_kafka_error_string(outcome.get()));
  }

  // For the calls that go on in the background when their time is up, and are resumed by calling them again.
  void Complete(const std::string& action, rd_kafka_error_t* (*call)(rd_kafka_t*, int)) {
    client_.Await(action, [&](int milliseconds) {
      const Outcome outcome(call(client_.get(), milliseconds));
      if (outcome && rd_kafka_error_is_retriable(outcome.get()) != 0) {
        rd_kafka_poll(client_.get(), 1);  // Some come back at once.
        return false;
      }
      Check(action, outcome);
      return true;
    });
  }

  static constexpr int kCauseMilliseconds = 500;

  bool in_transaction_ = false;
  uint64_t unconfirmed_ = 0;  // Bytes.
  std::optional<FailedDelivery> failed_;
  KafkaClient client_;
};

}  // namespace

std::unique_ptr<Producer> StartProducer(const KafkaOptions& options, const std::string& transactional_id,
                                        Duration transaction_timeout, const Stop& stop) {
  return std::make_unique<RdProducer>(options, transactional_id, transaction_timeout, stop);
}

}  // namespace millrace::kafka
