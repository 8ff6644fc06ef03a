#include "sinks/encoding_sink.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "sinks/preamble.h"

namespace millrace {
namespace {

void EncodeWith(std::vector<std::string> columns, const WriteOptions& write, Packet& packet) {
  packet.columns = std::move(columns);
  packet.encoded.Clear();
  packet.refused.clear();
  Encode(*packet.batch, packet.columns, write, packet.encoded, packet.refused);
}

std::unique_ptr<Compressor> CompressorFor(std::optional<Codec> compression) {
  return compression ? MakeCompressor(*compression) : nullptr;
}

std::string_view CompressInto(Buffer& out, Compressor& compressor, std::string_view text) {
  out.ClearAndTrim(16 << 20);
  compressor.Write(text, out);
  compressor.Finish(out);
  return out.view();
}

class FormatEncoder final : public Encoder {
 public:
  FormatEncoder(const WriteOptions& write, std::optional<Codec> compression)
      : write_(write), compressor_(CompressorFor(compression)) {}

  // The compressed form goes behind the last record, since a rolled file may yet have to be cut between two.
  void Encode(Packet& packet, const RecordContext& /*context*/) override {
    EncodeWith(ColumnsOf(*packet.batch, write_), write_, packet);
    if (!compressor_ || packet.encoded.bytes.empty()) return;
    packet.encoded.bytes.Append(CompressInto(compressed_, *compressor_, packet.encoded.bytes.view()));
  }

 private:
  WriteOptions write_;
  std::unique_ptr<Compressor> compressor_;
  Buffer compressed_;
};

}  // namespace

EncodingSink::EncodingSink(const WriteOptions& write, std::optional<Codec> compression)
    : write_(write), compression_(compression), compressor_(CompressorFor(compression)) {}

std::unique_ptr<Encoder> EncodingSink::MakeEncoder() { return std::make_unique<FormatEncoder>(write_, compression_); }

bool EncodingSink::FitToColumns(Packet& packet) {
  if (columns_ && packet.columns != *columns_) EncodeWith(*columns_, write_, packet);
  if (packet.encoded.ends.empty()) return false;
  if (!columns_) columns_ = packet.columns;
  return true;
}

std::string EncodingSink::Header() const { return columns_ ? EncodeHeader(*columns_, write_) : ""; }

std::string_view EncodingSink::Stored(const Packet& packet) { return Stored(packet, 0, packet.encoded.ends.back()); }

std::string_view EncodingSink::Stored(const Packet& packet, size_t from, size_t to) {
  const std::string_view bytes = packet.encoded.bytes.view();
  const bool is_ready = from == 0 && to == packet.encoded.ends.back() && to < bytes.size();
  return is_ready ? bytes.substr(to) : Stored(bytes.substr(from, to - from));
}

std::string_view EncodingSink::Stored(std::string_view text) {
  return compressor_ && !text.empty() ? CompressInto(compressed_, *compressor_, text) : text;
}

std::string EncodingSink::EmptyFile() const { return compression_ ? Compress(*compression_, "") : ""; }

void EncodingSink::FollowHeaderOf(const Location& file, const Packet& packet) {
  if (columns_ || packet.columns.empty() || !write_.header || !file.storage->Stat(file.path)) return;
  const std::string line = FirstLineOf(file, compression_);
  const std::vector<std::string_view> names = Split(line, write_.delimiter);
  if (std::ranges::is_permutation(names, packet.columns)) columns_.emplace(names.begin(), names.end());
}

Value EncodingSink::SaveColumns() const {
  return columns_ ? Value::Array({columns_->begin(), columns_->end()}) : Value();
}

void EncodingSink::LoadColumns(const Value& saved) {
  if (saved.is_null() || write_.format != OutputFormat::kCsv) return;
  columns_.emplace();
  for (const Value& name : saved.items()) columns_->push_back(name.text());
}

void RequireSettledOrSameKind(const Value& receipt, std::string_view kind, const Location& output) {
  if (receipt["kind"].is_null() || receipt["kind"].text() == kind || receipt["settled"].boolean()) return;
  throw ChangedAfterACrash("the way that " + output.Uri() + " is written");
}

}  // namespace millrace
