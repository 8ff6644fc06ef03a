// Compression and archives.

#include <array>

#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/transformers/streams.h"
#include "format/packing/archive_writer.h"
#include "format/packing/codec.h"
#include "format/packing/entries.h"
#include "format/repair.h"
#include "storage/path.h"

namespace millrace::gingester {
namespace {

using circuit::Input;

Input::Source Decompressed(Codec codec, const Item& in) {
  return [decompressor = std::make_shared<Decompressor>(codec, [in](std::span<char> into) {
            return in.input().Read(into);
          })](std::span<char> into) { return decompressor->Read(into); };
}

// Gives `take` each file of an archive, which may be compressed, in one pass if its format allows.
void ForEachFile(const Item& in, bool must_seek, const std::function<void(Input::Source, const std::string&)>& take) {
  static const Unpacking kUnlimited{.max_expansion = UINT64_MAX};  // Nothing is held, and a stream has no size.
  const Allowance allowance{kUnlimited};
  std::optional<uint64_t> size;
  const auto source = must_seek ? circuit::CopyToDisk(in.input(), size.emplace()) : circuit::InOrder(in);
  Content content(*source, "", allowance);
  Entries entries(content, size, allowance);
  for (uint64_t entry = 1; const std::optional<Entries::Header> header = entries.HeaderOf(entry); ++entry) {
    const auto read = [&, offset = uint64_t{0}](std::span<char> into) mutable {
      const size_t count = entries.Read(entry, offset, into);
      offset += count;
      return count;
    };
    if (header->kind == Entries::Header::Kind::kFile) take(read, RepairUtf8(header->name));
    circuit::HeedInterrupt();
  }
}

class Unpacker {
 public:
  explicit Unpacker(const Setup& s)
      : name_(s.Template("description")), most_depth_(s.Has("maxDepth") ? s.Integer("maxDepth", 0) : INT64_MAX) {
    if (!s.Flag("supportMultistream")) {
      Refuse("concatenated members are always read through", "leave supportMultistream out");
    }
  }

  void operator()(V v) const { Open(v.in, name_(v), "", 0, v); }

 private:
  void Open(const Item& in, const std::string& name, const std::string& trail, int64_t depth, V v) const {
    constexpr int64_t kDeepest = 32;
    const std::string suffix =
        depth >= most_depth_ ? "" : AsciiLower(name.substr(std::min(name.rfind('.'), name.size())));
    const auto descend = [&](Input::Source source, const std::string& inner) {
      if (depth == kDeepest) throw Error(Fault::kBadFile, fmt::format("archives are nested over {} deep", kDeepest));
      const Item stream = circuit::InputOf(std::move(source));
      try {
        Open(stream, inner, depth == 0 ? inner : trail + " :: " + inner, depth + 1, v);
      } catch (const Error& error) {
        v.out.Fail(v.context, Error(error.fault(), fmt::format("{}: {}", inner, error.what()), error.hint()));
      }
      stream.input().Expire();
    };
    if (suffix == ".gz" || suffix == ".bz2" || suffix == ".xz" || suffix == ".zz") {
      const std::string_view base = NameOf(name);
      return descend(Decompressed(suffix == ".zz" ? Codec::kZlib : *CodecNamed(suffix.substr(1)), in),
                     std::string(base.substr(0, base.size() - suffix.size())));
    }
    if (suffix != ".tar" && suffix != ".tgz" && suffix != ".zip" && suffix != ".7z" && suffix != ".rar") {
      return v.Emit(in, "description", Item::Text(trail));
    }
    ForEachFile(in, /*must_seek=*/suffix == ".7z", descend);
  }

  Text name_;
  int64_t most_depth_;
};

Behaviour CompressSink(Setup& s) {
  constexpr std::array kCodecs{Codec::kGzip, Codec::kGzip, Codec::kBzip2, Codec::kXz};
  const size_t choice = s.Choice("compression", {"gz", "gzip", "bz2", "xz", "none"});
  if (choice == kCodecs.size()) return [](V v) { v.Emit(v.in); };
  return [codec = kCodecs[choice]](V v) {
    const std::shared_ptr<Compressor> compressor = MakeCompressor(codec);
    const auto packed = std::make_shared<Buffer>();
    const auto hand_on = [packed, sink = EmitSink(v)](bool closes) {
      if (!packed->empty()) sink->Write(packed->view());
      packed->Clear();
      if (closes) sink->Close();
    };
    const auto destination = circuit::Destination(
        [=](std::string_view bytes) {
          compressor->Write(bytes, *packed);
          hand_on(/*closes=*/false);
        },
        [=] {
          compressor->Finish(*packed);
          hand_on(/*closes=*/true);
        });
    v.in.sink().Attach(std::make_shared<circuit::Output>(destination, 64 << 10));
  };
}

Behaviour Pack(Setup& s) {
  using enum ArchiveWriter::Kind;
  return [kind = s.Choice("type", {"TAR", "ZIP", "JAR"}) == 0 ? kTar : kZip, name = s.Template("entry"),
          writer = std::shared_ptr<ArchiveWriter>(), sink = std::shared_ptr<circuit::Sink>()](V v) mutable {
    if (v.opening()) {
      writer = std::make_shared<ArchiveWriter>(kind);
      sink = EmitSink(v);
      return;
    }
    Buffer packed;
    if (v.finishing()) {
      writer->Finish(packed);
    } else {
      writer->Add(name(v), v.in.text(), packed);
    }
    sink->Write(packed.view());
    if (v.finishing()) sink->Close();
  };
}

}  // namespace

Family ArchiveTransformers() {
  return {"Compression and archives",
          {
              {"InputStreamGunzip", kInput, kInput, "",
               [](V v) { v.Emit(circuit::InputOf(Decompressed(Codec::kGzip, v.in))); }, kInline},
              {"Unpack.Unpack", kInput, kInput, "[description~=${description}] [maxDepth#] ; supportMultistream=true",
               [](Setup& s) -> Behaviour { return Unpacker(s); }, kInline},
              {"Unpack.Compress", kSink, kSink, "compression=gz", CompressSink, kInline},
              {"Unpack.Pack", kBytes, kSink, "[type=TAR] entry~", Pack, kOpens | kFinishes | kInline},
          }};
}

}  // namespace millrace::gingester
