#include <bzlib.h>
#include <fmt/core.h>
#include <isa-l.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>

#include "base/error.h"
#include "base/units.h"
#include "format/packing/codec.h"

namespace millrace {
namespace {

constexpr uint64_t kMostXzMemory = 129 << 20;  // For the window that zstd allows by default. xz -9 needs half of it.
constexpr const char* kSendAgain = "have it sent again";
constexpr std::string_view kBadChecksum = "its checksum does not match";
constexpr std::string_view kBadData = "it holds something that is not compressed data";
constexpr std::string_view kTooHungry = "it needs a window of more than 128 MiB, which is the limit";

// One library's way through one stream.
class Decoder {
 public:
  struct Progress {
    size_t taken = 0;
    size_t given = 0;
    bool ended = false;
    std::string_view fault;
  };

  virtual ~Decoder() = default;
  virtual void Start() = 0;
  virtual Progress Step(std::string_view bytes, std::span<char> into) = 0;
};

class Inflater final : public Decoder {
 public:
  explicit Inflater(bool is_gzip) : is_gzip_(is_gzip) {}

  void Start() override {
    isal_inflate_init(&state_);
    isal_gzip_header_init(&header_);
    state_.crc_flag = is_gzip_ ? ISAL_GZIP_NO_HDR_VER : ISAL_ZLIB;
  }

  Progress Step(std::string_view bytes, std::span<char> into) override {
    state_.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data()));
    state_.avail_in = bytes.size();
    state_.next_out = reinterpret_cast<uint8_t*>(into.data());
    state_.avail_out = into.size();
    // Left to itself, isal_inflate forgets a header's flags when the input ends inside it.
    const bool in_header = is_gzip_ && state_.wrapper_flag == 0;
    const int result = in_header ? isal_read_gzip_header(&state_, &header_) : isal_inflate(&state_);
    if (result < 0 || result == ISAL_NEED_DICT) {
      return {.fault = result == ISAL_INCORRECT_CHECKSUM ? kBadChecksum : kBadData};
    }
    return {bytes.size() - state_.avail_in, into.size() - state_.avail_out, state_.block_state == ISAL_BLOCK_FINISH};
  }

  // ISA-L cannot stop between deflate blocks, where the window alone would do. But its state is plain data: the window,
  // the block's codes and the checksum so far, with no pointers but those that each step sets.
  std::string Save() const { return Layout().append(reinterpret_cast<const char*>(&state_), sizeof state_); }

  bool Restore(std::string_view saved) {
    const std::string layout = Layout();
    if (!saved.starts_with(layout) || saved.size() != layout.size() + sizeof state_) return false;
    std::memcpy(&state_, saved.data() + layout.size(), sizeof state_);
    return true;
  }

  bool ended() const { return state_.block_state == ISAL_BLOCK_FINISH; }

 private:
  static std::string Layout() { return fmt::format("isa-l {:x}\n", ISAL_VERSION); }

  const bool is_gzip_;
  inflate_state state_{};
  isal_gzip_header header_{};
};

class ZstdDecoder final : public Decoder {
 public:
  ~ZstdDecoder() override { ZSTD_freeDCtx(context_); }

  void Start() override {}

  Progress Step(std::string_view bytes, std::span<char> into) override {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    ZSTD_outBuffer out{into.data(), into.size(), 0};
    const size_t result = ZSTD_decompressStream(context_, &out, &in);
    switch (ZSTD_getErrorCode(result)) {
      case ZSTD_error_no_error:
        return {in.pos, out.pos, result == 0};
      case ZSTD_error_checksum_wrong:
        return {.fault = kBadChecksum};
      case ZSTD_error_frameParameter_windowTooLarge:
        return {.fault = kTooHungry};
      case ZSTD_error_dictionary_wrong:
        return {.fault = "it needs a dictionary"};
      default:
        return {.fault = kBadData};
    }
  }

 private:
  ZSTD_DCtx* const context_ = ZSTD_createDCtx();
};

class Bzip2Decoder final : public Decoder {
 public:
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&stream_); }

  void Start() override {
    BZ2_bzDecompressEnd(&stream_);
    MILLRACE_CHECK(BZ2_bzDecompressInit(&stream_, 0, 0) == BZ_OK);
  }

  Progress Step(std::string_view bytes, std::span<char> into) override {
    stream_.next_in = const_cast<char*>(bytes.data());
    stream_.avail_in = bytes.size();
    stream_.next_out = into.data();
    stream_.avail_out = into.size();
    const int result = BZ2_bzDecompress(&stream_);
    if (result < 0) return {.fault = result == BZ_DATA_ERROR ? kBadChecksum : kBadData};
    return {bytes.size() - stream_.avail_in, into.size() - stream_.avail_out, result == BZ_STREAM_END};
  }

 private:
  bz_stream stream_{};
};

class XzDecoder final : public Decoder {
 public:
  ~XzDecoder() override { lzma_end(&stream_); }

  void Start() override { MILLRACE_CHECK(lzma_stream_decoder(&stream_, kMostXzMemory, 0) == LZMA_OK); }

  Progress Step(std::string_view bytes, std::span<char> into) override {
    stream_.next_in = reinterpret_cast<const uint8_t*>(bytes.data());
    stream_.avail_in = bytes.size();
    stream_.next_out = reinterpret_cast<uint8_t*>(into.data());
    stream_.avail_out = into.size();
    const lzma_ret result = lzma_code(&stream_, LZMA_RUN);
    if (result != LZMA_OK && result != LZMA_STREAM_END && result != LZMA_BUF_ERROR) {
      return {.fault = result == LZMA_MEMLIMIT_ERROR ? kTooHungry : kBadData};
    }
    return {bytes.size() - stream_.avail_in, into.size() - stream_.avail_out, result == LZMA_STREAM_END};
  }

 private:
  lzma_stream stream_{};
};

std::unique_ptr<Decoder> MakeDecoder(Codec codec) {
  switch (codec) {
    case Codec::kZstd:
      return std::make_unique<ZstdDecoder>();
    case Codec::kBzip2:
      return std::make_unique<Bzip2Decoder>();
    case Codec::kXz:
      return std::make_unique<XzDecoder>();
    case Codec::kGzip:
    case Codec::kZlib:
      break;
  }
  return std::make_unique<Inflater>(codec == Codec::kGzip);
}

}  // namespace

class Decompressor::Impl {
 public:
  Impl(Codec codec, PullBytes input) : codec_(codec), input_(std::move(input)), decoder_(MakeDecoder(codec)) {
    decoder_->Start();
  }

  size_t Read(std::span<char> into) {
    constexpr size_t kLargestStep = 1 << 30;  // Some libraries count in 32 bits.
    into = into.first(std::min(into.size(), kLargestStep));
    while (!into.empty() && (in_stream_ || StartNextStream())) {
      const Decoder::Progress progress = decoder_->Step(waiting_, into);
      if (!progress.fault.empty()) Fail(fmt::format("cannot be unpacked: {}", progress.fault));
      waiting_.remove_prefix(progress.taken);
      in_stream_ = !progress.ended;
      if (progress.given > 0) return progress.given;
      if (progress.taken > 0 || progress.ended) continue;
      if (!waiting_.empty()) Fail(fmt::format("cannot be unpacked: {}", kBadData));
      if (!Pull()) Fail("is cut short");
    }
    return 0;
  }

  uint64_t consumed() const { return pulled_ - waiting_.size(); }

  Inflater& inflater() const {
    MILLRACE_CHECK(codec_ == Codec::kGzip);
    return static_cast<Inflater&>(*decoder_);
  }

  bool Restore(std::string_view saved) {
    if (!inflater().Restore(saved)) return false;
    in_stream_ = !inflater().ended();
    return true;
  }

 private:
  [[noreturn]] void Fail(std::string_view what) const {
    throw Error(Fault::kBadFile, fmt::format("its {} stream {}", CodecName(codec_), what), kSendAgain);
  }

  bool Pull() {
    constexpr size_t kPiece = 128 << 10;
    char* room = buffer_.Room(kPiece);
    waiting_ = {room, input_({room, kPiece})};
    pulled_ += waiting_.size();
    return !waiting_.empty();
  }

  bool StartNextStream() {
    if (codec_ == Codec::kZlib) return false;
    do {
      waiting_.remove_prefix(std::min(waiting_.find_first_not_of('\0'), waiting_.size()));
    } while (waiting_.empty() && Pull());
    in_stream_ = !waiting_.empty();
    if (in_stream_) decoder_->Start();
    return in_stream_;
  }

  const Codec codec_;
  const PullBytes input_;
  const std::unique_ptr<Decoder> decoder_;
  Buffer buffer_;
  std::string_view waiting_;
  uint64_t pulled_ = 0;
  bool in_stream_ = true;
};

Decompressor::Decompressor(Codec codec, PullBytes input) : impl_(std::make_unique<Impl>(codec, std::move(input))) {}

Decompressor::~Decompressor() = default;

size_t Decompressor::Read(std::span<char> into) { return impl_->Read(into); }

uint64_t Decompressor::consumed() const { return impl_->consumed(); }

std::string Decompressor::Save() const { return impl_->inflater().Save(); }

bool Decompressor::Restore(std::string_view saved) { return impl_->Restore(saved); }

std::optional<Codec> CodecOfContent(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return Codec::kGzip;
  if (head.starts_with("\xFD\x37zXZ")) return Codec::kXz;
  const bool skippable_frame = head.size() >= 4 && (head[0] & 0xF0) == 0x50 && head.substr(1, 3) == "\x2A\x4D\x18";
  if (head.starts_with("\x28\xB5\x2F\xFD") || skippable_frame) return Codec::kZstd;
  // "BZh9" could start a text, so the mark of a block or of the end must follow.
  const std::string_view mark = head.size() >= 10 && head.starts_with("BZh") ? head.substr(4, 6) : "";
  if (mark == "1AY&SY" || mark == "\x17\x72\x45\x38\x50\x90") return Codec::kBzip2;
  return std::nullopt;
}

PullBytes PullFrom(std::string_view bytes) {
  return [bytes](std::span<char> into) mutable {
    const size_t count = bytes.copy(into.data(), into.size());
    bytes.remove_prefix(count);
    return count;
  };
}

std::string Decompress(Codec codec, std::string_view bytes, size_t limit) {
  constexpr size_t kPiece = 128 << 10;
  Decompressor decompressor(codec, PullFrom(bytes));
  Buffer out;
  while (const size_t count = decompressor.Read({out.Room(kPiece), kPiece})) {
    out.Extend(count);
    if (out.size() <= limit) continue;
    throw Error(Fault::kBadFile,
                fmt::format("its {} stream unpacks to more than {}", CodecName(codec), FormatSize(limit)));
  }
  return std::string(out.view());
}

}  // namespace millrace
