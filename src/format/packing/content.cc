#include "format/packing/content.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/stop.h"
#include "base/text.h"
#include "base/units.h"
#include "format/packing/codec.h"
#include "format/packing/cursors.h"
#include "format/packing/entries.h"
#include "format/packing/pgp.h"

namespace millrace {
namespace {

constexpr size_t kHeadSize = 4096;
constexpr size_t kPiece = 256 << 10;
constexpr uint64_t kAlwaysAllowed = 64 << 20;  // Small files can be very regular, and can do no harm.
constexpr uint64_t kBetweenRestartPoints = 4 << 20;

// A browser or a server may unpack a file and leave its name. But one that is neither packed nor text was damaged.
void RequirePlainIfNamedPacked(std::string_view name, std::string_view head) {
  constexpr size_t kLongestSignature = 10;
  const bool has_layers = UnpackedName(name) != name && !name.ends_with(".asc");
  const bool is_wide = head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF");
  const bool is_binary = !is_wide && head.substr(0, kLongestSignature).find('\0') != std::string_view::npos;
  const bool is_stump = head.size() < kLongestSignature && head.find('\n') == std::string_view::npos;
  const bool is_damaged =
      is_stump ? has_layers || IsNamedAsArchive(name) : has_layers && is_binary && !head.starts_with("PK");
  if (!is_damaged) return;
  throw Error(
      Fault::kBadFile,
      fmt::format("it is cut short or damaged: it does not start as a {} file does", name.substr(name.rfind('.'))),
      "have it sent again");
}

}  // namespace

void Allowance::Check(uint64_t unpacked) const {
  if (unpacked <= kAlwaysAllowed || unpacked / options.max_expansion <= stored) return;
  throw Error(Fault::kBadFile,
              fmt::format("it unpacks to more than {} times its size, which is the limit ({} from {})",
                          options.max_expansion, FormatSize(unpacked), FormatSize(stored)),
              "if the file is sound, raise unpack.max_expansion (--max-expansion for convert)");
}

void Allowance::CheckStop() const {
  if (options.stop != nullptr && options.stop->requested()) throw Error(Fault::kUnavailable, "stopped while unpacking");
}

void Wrapping::Deepen(const Unpacking& options) {
  if (++depth <= options.max_nesting) return;
  throw Error(Fault::kBadFile,
              fmt::format("it is nested in more than {} layers of packing, which is the limit", options.max_nesting),
              "if the file is sound, raise unpack.max_nesting (--max-nesting for convert)");
}

void Wrapping::RequireSigned(const Unpacking& options) const {
  if (is_signed || options.pgp->signers.empty()) return;
  throw Error(Fault::kBadFile, "it is not signed, and with pgp.signers every file must be",
              "have it signed with the signature inside, as gpg --sign does");
}

// Lets the first bytes be looked at without being read twice.
class Content::Headed final : public ByteSource {
 public:
  explicit Headed(ByteSource& source) : source_(source), head_(kHeadSize, '\0') {
    size_t size = 0;
    while (size < kHeadSize && !is_all_) {
      const size_t count = source.Read(size, std::span(head_).subspan(size));
      is_all_ = count == 0;
      size += count;
    }
    head_.resize(size);
  }

  size_t Read(uint64_t offset, std::span<char> into) override {
    if (offset < head_.size()) return head_.copy(into.data(), into.size(), offset);
    return is_all_ ? 0 : source_.Read(offset, into);
  }

  std::string_view head() const { return head_; }

 private:
  ByteSource& source_;
  std::string head_;
  bool is_all_ = false;
};

// What one compressed stream or PGP message holds.
class Content::Layer final : public ByteSource {
 public:
  // With no codec it is PGP.
  Layer(ByteSource& outer, std::optional<Codec> codec, const Allowance& allowance)
      : outer_(outer), codec_(codec), allowance_(allowance) {}

  bool is_pgp() const { return !codec_; }

  size_t Read(uint64_t offset, std::span<char> into) override {
    if (fault_ && offset >= fault_at_) throw Error(*fault_);
    Cursor& cursor = cursors_.Before(offset, [&] { return std::make_unique<Cursor>(*this); });
    try {
      return SkipTo(cursor, offset) ? Advance(cursor, into) : 0;
    } catch (const Error& error) {
      if (error.fault() == Fault::kBadFile) std::tie(fault_, fault_at_) = std::pair(error, cursor.offset);
      cursors_.DropLastUsed();
      throw;
    }
  }

  PgpVerdict Verify() {
    Cursor cursor(*this);
    SkipTo(cursor, UINT64_MAX);
    return cursor.pgp->verdict();
  }

  void KeepRestartPoints(const std::optional<RestartPoint>& saved) {
    if (codec_ != Codec::kGzip) return;
    next_restart_ = kBetweenRestartPoints;
    if (!saved) return;
    auto cursor = std::make_unique<Cursor>(*this);
    if (!cursor->decompressor->Restore(Decompress(Codec::kZstd, saved->state, kPiece))) return;
    cursor->outer_start = cursor->outer_offset = saved->stored;
    cursor->offset = saved->unpacked;
    cursors_.Add(std::move(cursor));
    restart_points_.push_back(std::make_shared<RestartPoint>(*saved));
    next_restart_ += saved->unpacked;
  }

  std::shared_ptr<const RestartPoint> RestartPointFor(uint64_t offset) {
    while (restart_points_.size() > 1 && restart_points_[1]->unpacked <= offset) restart_points_.pop_front();
    return !restart_points_.empty() && restart_points_[0]->unpacked <= offset ? restart_points_[0] : nullptr;
  }

 private:
  struct Cursor {
    explicit Cursor(Layer& layer) {
      const auto pull = [this, &layer](std::span<char> into) {
        const size_t count = layer.outer_.Read(outer_offset, into);
        outer_offset += count;
        return count;
      };
      if (layer.codec_) {
        decompressor.emplace(*layer.codec_, pull);
      } else {
        pgp.emplace(*layer.allowance_.options.pgp, pull);
      }
    }

    uint64_t place() const { return offset; }

    uint64_t offset = 0;
    uint64_t outer_start = 0;
    uint64_t outer_offset = 0;
    std::optional<Decompressor> decompressor;
    std::optional<PgpReader> pgp;
  };

  size_t Advance(Cursor& cursor, std::span<char> into) {
    const size_t count = codec_ ? cursor.decompressor->Read(into) : cursor.pgp->Read(into);
    allowance_.Check(cursor.offset + count);
    cursor.offset += count;
    if (cursor.offset >= next_restart_) {
      if (!state_compressor_) state_compressor_ = MakeCompressor(Codec::kZstd);
      scratch_.Clear();
      state_compressor_->Write(cursor.decompressor->Save(), scratch_);
      state_compressor_->Finish(scratch_);
      restart_points_.push_back(std::make_shared<RestartPoint>(RestartPoint{
          cursor.outer_start + cursor.decompressor->consumed(), cursor.offset, std::string(scratch_.view())}));
      next_restart_ = cursor.offset + kBetweenRestartPoints;
    }
    return count;
  }

  // False if the end comes first.
  bool SkipTo(Cursor& cursor, uint64_t offset) {
    while (cursor.offset < offset) {
      allowance_.CheckStop();
      const size_t count = std::min<uint64_t>(kPiece, offset - cursor.offset);
      if (Advance(cursor, {scratch_.Room(count), count}) == 0) return false;
    }
    return true;
  }

  ByteSource& outer_;
  const std::optional<Codec> codec_;
  const Allowance& allowance_;
  Cursors<Cursor> cursors_;
  Buffer scratch_;
  std::optional<Error> fault_;
  uint64_t fault_at_ = 0;

  std::deque<std::shared_ptr<const RestartPoint>> restart_points_;
  uint64_t next_restart_ = UINT64_MAX;
  std::unique_ptr<Compressor> state_compressor_;
};

Content::Content(ByteSource& file, std::string_view name, const Allowance& allowance, Wrapping outer)
    : allowance_(allowance), wrapping_(outer) {
  heads_.push_back(std::make_unique<Headed>(file));
  for (std::optional<Codec> codec; (codec = CodecOfContent(head())) || IsPgpMessage(head());) {
    wrapping_.Deepen(allowance.options);
    layers_.push_back(std::make_unique<Layer>(innermost(), codec, allowance));
    heads_.push_back(std::make_unique<Headed>(*layers_.back()));
  }
  if (is_plain()) RequirePlainIfNamedPacked(name, head());
}

Content::~Content() = default;

void Content::Verify() {
  for (const auto& layer : layers_) {
    if (!layer->is_pgp()) continue;
    const PgpVerdict verdict = layer->Verify();
    wrapping_.is_encrypted = wrapping_.is_encrypted || verdict.is_encrypted;
    wrapping_.is_signed = wrapping_.is_signed || verdict.is_signed;
  }
}

size_t Content::Read(uint64_t offset, std::span<char> into) { return innermost().Read(offset, into); }

void Content::Measure(uint64_t& size) {
  Buffer scratch;
  while (const size_t count = Read(size, {scratch.Room(kPiece), kPiece})) {
    size += count;
    allowance_.CheckStop();
  }
}

std::string_view Content::head() const { return innermost().head(); }

void Content::KeepRestartPoints(const std::optional<RestartPoint>& saved) {
  if (layers_.size() == 1) layers_[0]->KeepRestartPoints(saved);
}

std::shared_ptr<const RestartPoint> Content::RestartPointFor(uint64_t offset) {
  return is_plain() ? nullptr : layers_[0]->RestartPointFor(offset);
}

std::string_view UnpackedName(std::string_view name) {
  for (size_t dot = 0; (dot = name.rfind('.')) != std::string_view::npos; name = name.substr(0, dot)) {
    const std::string extension = AsciiLower(name.substr(dot + 1));
    const bool is_codec = CodecNamed(extension).value_or(Codec::kZlib) != Codec::kZlib;
    if (!is_codec && extension != "pgp" && extension != "gpg" && extension != "asc") break;
  }
  return name;
}

}  // namespace millrace
