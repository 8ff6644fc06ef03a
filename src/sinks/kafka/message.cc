#include "sinks/kafka/message.h"

#include <algorithm>
#include <bit>
#include <cctype>

#include "base/text.h"

namespace millrace::kafka {
namespace {

// Lengths are zigzag varints: a sign bit is added, and seven bits go in a byte.
uint64_t VarintSize(uint64_t number) { return std::bit_width(number) / 7 + 1; }
uint64_t SizeWithLength(Message::Bytes bytes) { return bytes ? VarintSize(bytes->size()) + bytes->size() : 1; }

void Pack(Message::Bytes bytes, Packer& out) {
  out.Number(bytes ? 1 : 0);
  if (bytes) out.Bytes(*bytes);
}

Message::Bytes UnpackBytes(Unpacker& in) { return in.Number() != 0 ? Message::Bytes(in.Bytes()) : std::nullopt; }

}  // namespace

uint64_t Message::Size() const {
  constexpr uint64_t kBatchHeader = 61;
  constexpr uint64_t kAttributesAndDeltas = 3;
  uint64_t record = kAttributesAndDeltas + SizeWithLength(key) + SizeWithLength(value) + VarintSize(headers.size());
  for (const Header& header : headers) record += SizeWithLength(header.name) + SizeWithLength(header.value);
  return kBatchHeader + VarintSize(record) + record;
}

void Message::PackInto(Packer& out) const {
  out.Bytes(topic);
  Pack(key, out);
  Pack(value, out);
  for (const Header& header : headers) Pack(header.value, out.Bytes(header.name));
}

void Message::Unpack(std::string_view packed) {
  Unpacker in(packed);
  topic = in.Bytes();
  key = UnpackBytes(in);
  value = UnpackBytes(in);
  headers.clear();
  while (!in.empty()) headers.push_back({in.Bytes(), UnpackBytes(in)});
}

std::optional<std::string> TopicNameProblem(std::string_view name) {
  constexpr size_t kLongest = 249;
  const auto is_legal = [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-');
  };
  if (name.empty() || name == "." || name == ".." || name.size() > kLongest || !std::ranges::all_of(name, is_legal)) {
    return Quoted(name) + " is no name for a topic, which has 1 to 249 letters, digits, dots, dashes and underscores";
  }
  if (name.starts_with("__")) return Quoted(name) + " starts with __, as only Kafka's own topics do";
  return std::nullopt;
}

}  // namespace millrace::kafka
