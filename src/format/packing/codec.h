#pragma once

// Streaming compression and decompression, which know nothing of files or records.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"

namespace millrace {

enum class Codec { kGzip, kZstd, kBzip2, kXz, kZlib };

std::string_view CodecName(Codec codec);                  // "gzip"
std::string_view CodecExtension(Codec codec);             // ".gz"
std::optional<Codec> CodecNamed(std::string_view name);   // Its name, or its extension without the dot, in any case.
std::optional<Codec> CodecOfName(std::string_view path);  // By the extension.

// By the first ten bytes. Never zlib, which has no signature to speak of.
std::optional<Codec> CodecOfContent(std::string_view head);

class Compressor {
 public:
  virtual ~Compressor() = default;

  // Both append to `out`. After Finish, the next Write starts another stream. Streams laid end to end are one valid
  // file, except in zlib.
  virtual void Write(std::string_view bytes, Buffer& out) = 0;
  virtual void Finish(Buffer& out) = 0;
};

std::unique_ptr<Compressor> MakeCompressor(Codec codec);

// Fills some of `into`, and returns 0 only at the end.
using PullBytes = std::function<size_t(std::span<char> into)>;

PullBytes PullFrom(std::string_view bytes);

// Reads streams that are laid end to end as one. Zeros may pad them.
class Decompressor {
 public:
  Decompressor(Codec codec, PullBytes input);
  ~Decompressor();

  // Returns 0 only at the end. Throws Fault::kBadFile if the input is cut short or damaged; errors of `input` pass
  // through. Sets no limit on expansion: that is up to the caller.
  size_t Read(std::span<char> into);

  uint64_t consumed() const;  // Bytes of the input.

  // For gzip, after a Read: all that another decompressor needs to go on from byte consumed(). It holds the last
  // 32 KiB or more of the output.
  std::string Save() const;

  // Before the first Read. False, having done nothing, if `saved` is from a build that lays it out differently.
  bool Restore(std::string_view saved);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// For bytes in memory. Decompress also throws Fault::kBadFile if there are more than `limit` bytes.
std::string Compress(Codec codec, std::string_view bytes);
std::string Decompress(Codec codec, std::string_view bytes, size_t limit);

}  // namespace millrace
