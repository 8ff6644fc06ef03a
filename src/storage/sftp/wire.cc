#include "storage/sftp/wire.h"

#include <endian.h>

#include <cstring>

#include "base/text.h"

namespace millrace::sftp {
namespace {

constexpr size_t kLengthSize = sizeof(uint32_t);

enum AttributeFlag : uint32_t { kHasSize = 1, kHasOwner = 2, kHasMode = 4, kHasTimes = 8, kHasExtensions = 1U << 31 };

uint32_t LoadNumber(const char* bytes) {
  uint32_t number = 0;
  std::memcpy(&number, bytes, sizeof number);
  return be32toh(number);
}

void StoreNumber(char* bytes, uint32_t number) {
  number = htobe32(number);
  std::memcpy(bytes, &number, sizeof number);
}

}  // namespace

PacketWriter::PacketWriter(Buffer& into, Type type, uint32_t id) : into_(into), start_(into.size()) {
  into_.Append(std::string(kLengthSize, '\0'));
  into_.Append(static_cast<char>(type));
  Add(id);
}

PacketWriter& PacketWriter::Append(std::string_view bytes) {
  into_.Append(bytes);
  StoreNumber(into_.data() + start_, into_.size() - start_ - kLengthSize);
  return *this;
}

PacketWriter& PacketWriter::Add(uint32_t number) {
  std::string bytes(sizeof number, '\0');
  StoreNumber(bytes.data(), number);
  return Append(bytes);
}

PacketWriter& PacketWriter::Add(uint64_t number) {
  return Add(static_cast<uint32_t>(number >> 32)).Add(static_cast<uint32_t>(number));
}

PacketWriter& PacketWriter::Add(std::string_view text) { return Add(static_cast<uint32_t>(text.size())).Append(text); }

PacketWriter& PacketWriter::Add(const Attributes& attributes) {
  const auto& [size, mode, modified] = attributes;
  const auto flag_if = [](bool present, uint32_t flag) { return present ? flag : 0; };
  Add(flag_if(size.has_value(), kHasSize) | flag_if(mode.has_value(), kHasMode) |
      flag_if(modified.has_value(), kHasTimes));
  if (size) Add(*size);
  if (mode) Add(*mode);
  if (modified) Add(*modified).Add(*modified);  // The time of the last access comes first.
  return *this;
}

PacketReader::PacketReader(std::string_view packet)
    : whole_(packet), rest_(packet), type_(static_cast<Type>(Take(1)[0])), id_(Number()) {}

std::string_view PacketReader::Take(size_t count) {
  if (count > rest_.size()) throw Reason(Fault::kUnavailable, "the server sent a packet that is cut short");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

uint32_t PacketReader::Number() { return LoadNumber(Take(sizeof(uint32_t)).data()); }

uint64_t PacketReader::LongNumber() {
  const uint64_t high = Number();
  return high << 32 | Number();
}

std::string_view PacketReader::Text() { return Take(Number()); }

Attributes PacketReader::FileAttributes() {
  Attributes attributes;
  const uint32_t flags = Number();
  if ((flags & kHasSize) != 0) attributes.size = LongNumber();
  if ((flags & kHasOwner) != 0) LongNumber();
  if ((flags & kHasMode) != 0) attributes.mode = Number();
  if ((flags & kHasTimes) != 0) {
    Number();
    attributes.modified = Number();
  }
  for (uint32_t extensions = (flags & kHasExtensions) != 0 ? Number() : 0; extensions > 0; --extensions) {
    Text();
    Text();
  }
  return attributes;
}

std::optional<std::string_view> Inbox::Next() {
  const std::string_view rest = bytes_.view().substr(taken_);
  if (rest.size() >= kLengthSize) {
    const size_t length = LoadNumber(rest.data());
    if (length > kLargestPacket) {
      throw Reason(Fault::kDenied, "the server sent " + Quoted(rest) + ", which is not SFTP",
                   "see that the account's login scripts print nothing");
    }
    if (rest.size() >= kLengthSize + length) {
      taken_ += kLengthSize + length;
      return rest.substr(kLengthSize, length);
    }
  }
  if (taken_ > 0) std::memmove(bytes_.data(), rest.data(), rest.size());
  bytes_.Resize(rest.size());
  taken_ = 0;
  return std::nullopt;
}

}  // namespace millrace::sftp
