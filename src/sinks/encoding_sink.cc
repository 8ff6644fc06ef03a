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

void EncodingSink::FollowHeaderOf(const Location& file, const Packet& packet) {
  if (columns_ || packet.columns.empty() || !write_.header || !file.storage->Stat(file.path)) return;
  const std::string line = FirstLineOf(file);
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
