#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <zstd.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text.h"
#include "format/packing/codec.h"

namespace millrace {
namespace {

struct Spelling {
  std::string_view name;
  std::string_view extension;
};

// In the order of the enum.
constexpr std::array<Spelling, 5> kSpellings{
    {{"gzip", ".gz"}, {"zstd", ".zst"}, {"bzip2", ".bz2"}, {"xz", ".xz"}, {"zlib", ".zz"}}};

// The libraries differ only in how one step is spelled. None of them can fail but for want of memory.
class SteppedCompressor : public Compressor {
 public:
  void Write(std::string_view bytes, Buffer& out) final {
    constexpr size_t kLargestStep = 1 << 30;  // Some count in 32 bits.
    while (!bytes.empty()) bytes.remove_prefix(Run(bytes.substr(0, kLargestStep), false, out).taken);
  }

  void Finish(Buffer& out) final {
    for (bool ended = false; !ended;) ended = Run({}, true, out).ended;
    started_ = false;
  }

 protected:
  struct Progress {
    size_t taken;
    size_t given;
    bool ended;
  };

  virtual void Start() = 0;
  virtual Progress Step(std::string_view bytes, bool finish, std::span<char> into) = 0;

 private:
  Progress Run(std::string_view bytes, bool finish, Buffer& out) {
    constexpr size_t kRoom = 128 << 10;
    if (!std::exchange(started_, true)) Start();
    const Progress progress = Step(bytes, finish, {out.Room(kRoom), kRoom});
    out.Extend(progress.given);
    return progress;
  }

  bool started_ = false;
};

class Deflater final : public SteppedCompressor {
 public:
  explicit Deflater(int wrapper) : wrapper_(wrapper) {}

 private:
  void Start() override {
    isal_deflate_init(&stream_);
    stream_.gzip_flag = wrapper_;
    stream_.level = 2;
    stream_.level_buf = reinterpret_cast<uint8_t*>(tables_.Room(ISAL_DEF_LVL2_DEFAULT));
    stream_.level_buf_size = ISAL_DEF_LVL2_DEFAULT;
  }

  Progress Step(std::string_view bytes, bool finish, std::span<char> into) override {
    stream_.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data()));
    stream_.avail_in = bytes.size();
    stream_.next_out = reinterpret_cast<uint8_t*>(into.data());
    stream_.avail_out = into.size();
    stream_.end_of_stream = finish;
    MILLRACE_CHECK(isal_deflate(&stream_) == COMP_OK);
    return {bytes.size() - stream_.avail_in, into.size() - stream_.avail_out,
            stream_.internal_state.state == ZSTATE_END};
  }

  const int wrapper_;
  isal_zstream stream_{};
  Buffer tables_;
};

class ZstdCompressor final : public SteppedCompressor {
 public:
  ~ZstdCompressor() override { ZSTD_freeCCtx(context_); }

 private:
  void Start() override { ZSTD_CCtx_setParameter(context_, ZSTD_c_checksumFlag, 1); }

  Progress Step(std::string_view bytes, bool finish, std::span<char> into) override {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    ZSTD_outBuffer out{into.data(), into.size(), 0};
    const size_t left = ZSTD_compressStream2(context_, &out, &in, finish ? ZSTD_e_end : ZSTD_e_continue);
    MILLRACE_CHECK(!ZSTD_isError(left));
    return {in.pos, out.pos, finish && left == 0};
  }

  ZSTD_CCtx* const context_ = ZSTD_createCCtx();
};

class Bzip2Compressor final : public SteppedCompressor {
 public:
  ~Bzip2Compressor() override { BZ2_bzCompressEnd(&stream_); }

 private:
  void Start() override {
    BZ2_bzCompressEnd(&stream_);
    MILLRACE_CHECK(BZ2_bzCompressInit(&stream_, 9, 0, 0) == BZ_OK);
  }

  Progress Step(std::string_view bytes, bool finish, std::span<char> into) override {
    stream_.next_in = const_cast<char*>(bytes.data());
    stream_.avail_in = bytes.size();
    stream_.next_out = into.data();
    stream_.avail_out = into.size();
    const int result = BZ2_bzCompress(&stream_, finish ? BZ_FINISH : BZ_RUN);
    MILLRACE_CHECK(result > 0);
    return {bytes.size() - stream_.avail_in, into.size() - stream_.avail_out, result == BZ_STREAM_END};
  }

  bz_stream stream_{};
};

class XzCompressor final : public SteppedCompressor {
 public:
  ~XzCompressor() override { lzma_end(&stream_); }

 private:
  void Start() override {
    MILLRACE_CHECK(lzma_easy_encoder(&stream_, LZMA_PRESET_DEFAULT, LZMA_CHECK_CRC64) == LZMA_OK);
  }

  Progress Step(std::string_view bytes, bool finish, std::span<char> into) override {
    stream_.next_in = reinterpret_cast<const uint8_t*>(bytes.data());
    stream_.avail_in = bytes.size();
    stream_.next_out = reinterpret_cast<uint8_t*>(into.data());
    stream_.avail_out = into.size();
    const lzma_ret result = lzma_code(&stream_, finish ? LZMA_FINISH : LZMA_RUN);
    MILLRACE_CHECK(result == LZMA_OK || result == LZMA_STREAM_END);
    return {bytes.size() - stream_.avail_in, into.size() - stream_.avail_out, result == LZMA_STREAM_END};
  }

  lzma_stream stream_{};
};

}  // namespace

std::string_view CodecName(Codec codec) { return kSpellings[static_cast<size_t>(codec)].name; }

std::string_view CodecExtension(Codec codec) { return kSpellings[static_cast<size_t>(codec)].extension; }

std::optional<Codec> CodecNamed(std::string_view name) {
  const auto* found = std::ranges::find_if(kSpellings, [&](const Spelling& spelling) {
    return EqualsIgnoringCase(name, spelling.name) || EqualsIgnoringCase(name, spelling.extension.substr(1));
  });
  return found == kSpellings.end() ? std::nullopt : std::optional(static_cast<Codec>(found - kSpellings.begin()));
}

std::optional<Codec> CodecOfName(std::string_view path) {
  const size_t dot = path.rfind('.');
  return dot == std::string_view::npos ? std::nullopt : CodecNamed(path.substr(dot + 1));
}

std::unique_ptr<Compressor> MakeCompressor(Codec codec) {
  switch (codec) {
    case Codec::kZstd:
      return std::make_unique<ZstdCompressor>();
    case Codec::kBzip2:
      return std::make_unique<Bzip2Compressor>();
    case Codec::kXz:
      return std::make_unique<XzCompressor>();
    case Codec::kGzip:
    case Codec::kZlib:
      break;
  }
  return std::make_unique<Deflater>(codec == Codec::kGzip ? IGZIP_GZIP : IGZIP_ZLIB);
}

std::string Compress(Codec codec, std::string_view bytes) {
  Buffer out;
  const std::unique_ptr<Compressor> compressor = MakeCompressor(codec);
  compressor->Write(bytes, out);
  compressor->Finish(out);
  return std::string(out.view());
}

}  // namespace millrace
