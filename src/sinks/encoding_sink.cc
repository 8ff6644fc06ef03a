#include "sinks/encoding_sink.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

void EncodeWith(std::vector<std::string> columns, const WriteOptions& write, Packet& packet) {
  packet.columns = std::move(columns);
  packet.encoded.Clear();
  packet.refused.clear();
  Encode(*packet.batch, packet.columns, write, packet.encoded, packet.refused);
}

class FormatEncoder final : public Encoder {
 public:
  explicit FormatEncoder(const WriteOptions& write) : write_(write) {}

  void Encode(Packet& packet, const RecordContext& /*context*/) override {
    EncodeWith(ColumnsOf(*packet.batch, write_), write_, packet);
  }

 private:
  WriteOptions write_;
};

}  // namespace

std::unique_ptr<Encoder> EncodingSink::MakeEncoder() { return std::make_unique<FormatEncoder>(write_); }

bool EncodingSink::FitToColumns(Packet& packet) {
  if (columns_ && packet.columns != *columns_) EncodeWith(*columns_, write_, packet);
  if (packet.encoded.ends.empty()) return false;
  if (!columns_) columns_ = packet.columns;
  return true;
}

std::string EncodingSink::Header() const { return columns_ ? EncodeHeader(*columns_, write_) : ""; }

std::string EncodingSink::Preamble(const Location& file, uint64_t size) const {
  std::string header = Header();
  if (size == 0) return header;
  if (!header.empty()) {
    header.pop_back();
    const std::string start = ReadRange(file, 0, header.size() + 4);
    const std::string_view line = std::string_view(start).substr(start.starts_with("\xEF\xBB\xBF") ? 3 : 0);
    if (!line.starts_with(header) || !Trim(line.substr(header.size(), 1)).empty()) {
      throw Error(
          Fault::kCorrupt,
          fmt::format("{} does not start with the header that these records need, {}", file.Uri(), Quoted(header)),
          "move that file away, write to another, or select its columns in its order");
    }
  }
  return write_.format != OutputFormat::kBytes && ReadRange(file, size - 1, 1) != "\n" ? "\n" : "";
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
  throw Error(Fault::kCorrupt,
              fmt::format("the way that {} is written was changed after a run had been cut short", output.Uri()),
              "run the flow with --once as it was, and then change it");
}

}  // namespace millrace
