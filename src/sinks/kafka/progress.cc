#include "sinks/kafka/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/error.h"
#include "data/value.h"

namespace millrace::kafka {
namespace {

constexpr int64_t kFormat = 1;

Error Damaged(const std::string& topic, const std::string& key, std::string_view how) {
  return {Fault::kCorrupt, fmt::format("the progress of this flow, {} in the topic {}, {}", key, topic, how),
          "that topic must be compacted, never expire, and be written by millrace alone; see docs/kafka.md"};
}

}  // namespace

void Progress::Read(const Message& message) {
  if (!message.key || !message.key->starts_with(key_)) return;
  const std::string_view rest = message.key->substr(key_.size());
  if (rest.starts_with('/') && message.value) {
    read_[std::string(rest.substr(1))] = *message.value;
  } else if (rest.starts_with('/')) {
    read_.erase(std::string(rest.substr(1)));
  } else if (rest.empty() && !message.value) {
    *this = Progress(topic_, key_);
  } else if (rest.empty()) {
    const Value head = Value::ParseOrNull(*message.value);
    const int64_t format = head["format"].int64();
    if (format < 1) throw Damaged(topic_, key_, "cannot be read");
    if (format > kFormat) {
      throw Error(Fault::kCorrupt,
                  fmt::format("the topic {} has this flow's progress in format {}, but this millrace knows only {}",
                              topic_, format, kFormat),
                  "run the newer millrace that wrote it");
    }
    epoch_ = head["epoch"].int64();
    sequence_ = head["sequence"].uint64();
    chunks_ = head["chunks"].uint64();
    checksum_ = head["checksum"].uint64();
  }
}

Destination::History Progress::TakeHistory(uint64_t known) {
  if (epoch_ == 0 && !read_.empty()) throw Damaged(topic_, key_, "has lost its head");
  std::string packed;
  for (uint64_t number = 0; number < chunks_; ++number) {
    const auto chunk = read_.extract(std::to_string(number));
    if (!chunk) throw Damaged(topic_, key_, fmt::format("has lost its chunk {}", number));
    packed += chunk.mapped();
  }
  read_.clear();
  if (Checksum(packed) != checksum_) throw Damaged(topic_, key_, "does not match its checksum");

  Destination::History history{.last = sequence_};
  for (Unpacker in(packed); !in.empty();) {
    const uint64_t sequence = in.Number();
    const std::string_view bytes = in.Bytes();
    if (sequence > known) history.records.push_back({sequence, std::string(bytes)});
  }
  return history;
}

void Progress::Claim(int64_t epoch, const Send& send) {
  epoch_ = epoch;
  SendHead(send);
}

void Progress::Append(const CommitRecord& record, bool replaces, uint64_t max_message, const Send& send) {
  constexpr uint64_t kFraming = 128;  // Of a message and its batch, and the number in its key.
  constexpr uint64_t kSmallestChunk = 64;
  const uint64_t chunk_size = std::max(max_message, kFraming + key_.size() + kSmallestChunk) - kFraming - key_.size();

  Packer packer;
  const std::string_view packed = packer.Number(record.sequence).Bytes(record.bytes).packed;
  const uint64_t chunks_before = chunks_;
  if (replaces) chunks_ = checksum_ = 0;
  for (size_t at = 0; at < packed.size(); at += chunk_size) SendChunk(chunks_++, packed.substr(at, chunk_size), send);
  checksum_ = Checksum(packed, checksum_);
  sequence_ = record.sequence;
  SendHead(send);
  for (uint64_t number = chunks_; number < chunks_before; ++number) SendChunk(number, std::nullopt, send);
}

void Progress::SendHead(const Send& send) const {
  const Value head = Value::Object(
      {{"format", kFormat}, {"epoch", epoch_}, {"sequence", sequence_}, {"chunks", chunks_}, {"checksum", checksum_}});
  send({.topic = topic_, .key = key_, .value = head.ToJson(), .partition = 0});
}

void Progress::SendChunk(uint64_t number, Message::Bytes bytes, const Send& send) const {
  send({.topic = topic_, .key = fmt::format("{}/{}", key_, number), .value = bytes, .partition = 0});
}

}  // namespace millrace::kafka
