#pragma once

// The packets of SFTP version 3 (draft-ietf-secsh-filexfer-02), with two of OpenSSH's extensions.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/error.h"

namespace millrace::sftp {

inline constexpr uint32_t kProtocolVersion = 3;
inline constexpr std::string_view kFsyncExtension = "fsync@openssh.com";
inline constexpr std::string_view kLimitsExtension = "limits@openssh.com";

inline constexpr uint32_t kLargestPiece = 1 << 20;  // Of a file, in one read or write.
inline constexpr uint32_t kLargestPacket = 4 << 20;

enum class Type : uint8_t {
  kInit = 1,
  kVersion = 2,
  kOpen = 3,
  kClose = 4,
  kRead = 5,
  kWrite = 6,
  kSetStat = 9,
  kOpenFolder = 11,
  kReadFolder = 12,
  kRemove = 13,
  kMakeFolder = 14,
  kStat = 17,
  kRename = 18,
  kStatus = 101,
  kHandle = 102,
  kData = 103,
  kNames = 104,
  kAttributes = 105,
  kExtended = 200,
  kExtendedReply = 201,
};

enum class Status : uint32_t {
  kOk = 0,
  kEnd = 1,
  kNoSuchFile = 2,
  kDenied = 3,
  kFailure = 4,     // Anything else: a name that is taken, a full disk, another device.
  kBadMessage = 5,  // Also a name that the server cannot have.
  kConnectionLost = 7,
  kUnsupported = 8,
};

enum OpenFlag : uint32_t { kForReading = 1, kForWriting = 2, kCreate = 8, kTruncate = 16, kExclusive = 32 };

// A server may leave any of them out.
struct Attributes {
  std::optional<uint64_t> size;
  std::optional<uint32_t> mode;
  std::optional<uint32_t> modified;  // In seconds since 1970.
};

// A failure that gives only the reason. The operation under way adds what was being done, and to which file.
class Reason : public Error {
 public:
  using Error::Error;
};

// Adds one packet to a buffer. Every packet starts with a number: the request's id, or in the greeting the version.
class PacketWriter {
 public:
  PacketWriter(Buffer& into, Type type, uint32_t id);

  PacketWriter& Add(uint32_t number);
  PacketWriter& Add(uint64_t number);
  PacketWriter& Add(std::string_view text);
  PacketWriter& Add(const Attributes& attributes);

 private:
  PacketWriter& Append(std::string_view bytes);

  Buffer& into_;
  size_t start_;
};

// Takes a packet apart, from the byte after its length. Throws Reason if it ends too soon.
class PacketReader {
 public:
  explicit PacketReader(std::string_view packet);

  Type type() const { return type_; }
  uint32_t id() const { return id_; }
  std::string_view whole() const { return whole_; }
  bool at_end() const { return rest_.empty(); }

  uint32_t Number();
  uint64_t LongNumber();
  std::string_view Text();
  Attributes FileAttributes();

 private:
  std::string_view Take(size_t count);

  std::string_view whole_;
  std::string_view rest_;
  Type type_;
  uint32_t id_;
};

// Cuts a stream of bytes into packets.
class Inbox {
 public:
  // The next whole packet, valid until the next call. Throws Reason if what came is not SFTP.
  std::optional<std::string_view> Next();

  // Where further bytes are to be added.
  Buffer& buffer() { return bytes_; }

 private:
  Buffer bytes_;
  size_t taken_ = 0;
};

}  // namespace millrace::sftp
