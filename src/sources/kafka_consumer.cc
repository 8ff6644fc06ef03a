#include "sources/kafka_consumer.h"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <span>

#include "base/bytes.h"
#include "base/log.h"
#include "base/utf8.h"
#include "data/json.h"
#include "state/ledger.h"

namespace millrace {
namespace {

using Offsets = KafkaConsumer::Offsets;

constexpr Duration kLookEvery = std::chrono::seconds(10);  // For new partitions, and for brokers that have gone silent.
constexpr int kCommitMilliseconds = 5000;

auto ListOf(const Offsets& offsets) {
  auto list = Own(rd_kafka_topic_partition_list_new(0), rd_kafka_topic_partition_list_destroy);
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.first.c_str(), partition.second)->offset = offset;
  }
  return list;
}

void AppendBytes(std::string_view name, const void* data, size_t size, Buffer& out) {
  const std::string_view bytes(static_cast<const char*>(data), data != nullptr ? size : 0);
  const bool is_text = IsUtf8(bytes);
  out.Append(fmt::format(R"(,"{}{}":)", name, is_text ? "" : "_base64"));
  if (data == nullptr) return out.Append("null");
  is_text ? AppendJsonString(bytes, out) : AppendJsonString(Base64(bytes), out);
}

void AppendLine(const rd_kafka_message_t& message, Buffer& out) {
  out.Append(fmt::format(R"({{"topic":"{}","partition":{},"offset":{},"timestamp":{},"headers":{{)",
                         rd_kafka_topic_name(message.rkt), message.partition, message.offset,
                         rd_kafka_message_timestamp(&message, nullptr)));
  rd_kafka_headers_t* headers = nullptr;
  const size_t count = rd_kafka_message_headers(&message, &headers) == 0 ? rd_kafka_header_cnt(headers) : 0;
  for (size_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(headers, i, &name, &value, &size);
    if (i > 0) out.Append(',');
    AppendJsonString(AsUtf8(name), out);
    out.Append(':');
    AppendJsonString(AsUtf8({static_cast<const char*>(value), value != nullptr ? size : 0}), out);
  }
  out.Append('}');
  AppendBytes("key", message.key, message.key_len, out);
  AppendBytes("value", message.payload, message.len, out);
  out.Append("}\n");
}

}  // namespace

KafkaConsumer::KafkaConsumer(KafkaSourceOptions options, const Stop& stop)
    : options_(std::move(options)),
      stop_(stop),
      client_(options_.client,
              {{"group.id", options_.group},
               {"enable.auto.commit", "false"},
               {"enable.auto.offset.store", "false"},
               {"auto.offset.reset", "error"},
               {"isolation.level", "read_committed"},
               {"enable.partition.eof", "true"},
               {"check.crcs", "true"},
               {"fetch.wait.max.ms", "100"},
               {"queued.max.messages.kbytes", "32768"},
               {"session.timeout.ms", std::to_string(kCommitMilliseconds)}},  // Closing waits so long for a commit.
              stop) {}

std::vector<KafkaConsumer::Partition> KafkaConsumer::FindPartitions() {
  std::vector<Partition> partitions;
  for (const std::string& topic : options_.topics) {
    const std::optional<KafkaClient::TopicLayout> layout = client_.LookUp(topic);
    if (!layout) {
      throw Error(Fault::kNotFound, fmt::format("there is no topic {} in {}", topic, options_.client.name()),
                  "create it, or correct its name");
    }
    for (const int32_t partition : layout->partitions) partitions.emplace_back(topic, partition);
  }
  next_look_ = Now() + kLookEvery;
  return partitions;
}

// `which` is RD_KAFKA_OFFSET_BEGINNING, _END, or _STORED for the group's, which is negative if it has none.
Offsets KafkaConsumer::Ask(const std::string& action, const std::vector<Partition>& partitions, int64_t which) {
  Offsets offsets;
  client_.Await(action, [&](int milliseconds) {
    for (const Partition& partition : partitions) offsets[partition] = which;
    const auto list = ListOf(offsets);
    const auto ask = which == RD_KAFKA_OFFSET_STORED ? rd_kafka_committed : rd_kafka_offsets_for_times;
    rd_kafka_resp_err_t error = ask(client_.get(), list.get(), milliseconds);
    for (const rd_kafka_topic_partition_t& answer : std::span(list->elems, list->cnt)) {
      offsets[{answer.topic, answer.partition}] = answer.offset;
      if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = answer.err;
    }
    if (error == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
        error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      throw Error(Fault::kDenied, client_.Failure(action, error).what(), "grant Read on the topics and on the group");
    }
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return true;
    if (error != RD_KAFKA_RESP_ERR__TIMED_OUT) stop_.Sleep(std::chrono::milliseconds(milliseconds));
    return false;
  });
  return offsets;
}

void KafkaConsumer::Start(Offsets ours) {
  const std::vector<Partition> partitions = FindPartitions();
  Offsets groups = Ask("read the offsets of the group " + options_.group, partitions, RD_KAFKA_OFFSET_STORED);
  Offsets firsts = Ask("find where the topics start", partitions, RD_KAFKA_OFFSET_BEGINNING);
  Offsets ends = Ask("find where the topics end", partitions, RD_KAFKA_OFFSET_END);
  for (const Partition& partition : partitions) {
    const std::string name = fmt::format("partition {} of {}", partition.second, partition.first);
    const int64_t own = ours.contains(partition) ? ours[partition] : -1;
    const int64_t first = firsts[partition];
    const int64_t end = ends[partition];
    if (own > end) {
      throw Error(Fault::kCorrupt, fmt::format("{} was read up to offset {}, and now ends at {}", name, own, end),
                  "if the topic was made anew, delete the flow's state and the group's offsets");
    }
    int64_t offset = std::max(own, std::min(groups[partition], end));
    if (own >= 0 && offset > own) {
      LogWarning("another consumer of {} has read {} from offset {} to {}", options_.group, name, own, offset);
    }
    const bool is_added = ours.contains({partition.first, 0});  // Since the last run, so all that it holds is new.
    if (offset < 0) offset = options_.from_beginning || is_added ? first : end;
    if (offset < first) LogError("{} lost the offsets from {} to {} before they were read", name, offset, first - 1);
    offsets_[partition] = std::max(offset, first);
    if (offsets_[partition] < end) backlog_[partition] = end;
  }
  Assign();
}

void KafkaConsumer::Assign() {
  if (const auto error = rd_kafka_assign(client_.get(), ListOf(offsets_).get())) {
    throw client_.Failure("start reading", error);
  }
}

void KafkaConsumer::NoticeNewPartitions() {
  std::vector<Partition> added = FindPartitions();
  std::erase_if(added, [&](const Partition& partition) { return offsets_.contains(partition); });
  if (added.empty()) return;
  offsets_.merge(Ask("find where new partitions start", added, RD_KAFKA_OFFSET_BEGINNING));
  Assign();
}

void KafkaConsumer::Poll(Duration patience, Buffer& lines) {
  if (Now() >= next_look_) NoticeNewPartitions();
  const auto milliseconds = static_cast<int>(patience / std::chrono::milliseconds(1));
  const auto message = Own(rd_kafka_consumer_poll(client_.get(), milliseconds), rd_kafka_message_destroy);
  if (!message) return;
  const bool is_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
  if (!is_end && message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw client_.Failure("read the topics", message->err, rd_kafka_message_errstr(message.get()));
  }
  const Partition partition{rd_kafka_topic_name(message->rkt), message->partition};
  int64_t& next = offsets_[partition];
  if (!is_end && message->offset >= next) AppendLine(*message, lines);
  next = std::max(next, message->offset + (is_end ? 0 : 1));
  if (const auto end = backlog_.find(partition); end != backlog_.end() && (is_end || next >= end->second)) {
    backlog_.erase(end);
  }
}

std::string KafkaConsumer::Commit(const Offsets& offsets) {
  const auto replies = Own(rd_kafka_queue_new(client_.get()), rd_kafka_queue_destroy);
  rd_kafka_resp_err_t error =
      rd_kafka_commit_queue(client_.get(), ListOf(offsets).get(), replies.get(), nullptr, nullptr);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const auto reply = Own(rd_kafka_queue_poll(replies.get(), kCommitMilliseconds), rd_kafka_event_destroy);
    error = reply ? rd_kafka_event_error(reply.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  }
  if (error == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID) return "the group has members, which read the same messages";
  return error == RD_KAFKA_RESP_ERR_NO_ERROR ? "" : rd_kafka_err2str(error);
}

}  // namespace millrace
