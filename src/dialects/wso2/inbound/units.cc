#include "dialects/wso2/inbound/units.h"

#include <algorithm>

#include "base/text.h"

namespace millrace::wso2 {
namespace {

// They end a line in JavaScript before ES2019, so Java's writers escape them.
void EscapeLineSeparators(Buffer& json) {
  if (json.view().find("\xE2\x80") == std::string_view::npos) return;
  const std::string escaped = ReplaceAll(ReplaceAll(json.view(), "\u2028", "\\u2028"), "\u2029", "\\u2029");
  json.Clear();
  json.Append(escaped);
}

}  // namespace

bool Units::is_json() const {
  const InputFormat format = *reading_.options.format;
  return !reading_.output_property.empty() || format == InputFormat::kJson || format == InputFormat::kJsonLines;
}

bool Units::is_verbatim() const {
  return reading_.output_property.empty() && reading_.options.format == InputFormat::kJsonLines;
}

void Units::Start(const Batch& batch, const Outlet& out) {
  batch_ = &batch;
  out_ = &out;
  const Row row = batch.selection().front();
  records_before_ = out.RecordNumber(batch.origin(row)) - row - 1;
  first_ = 0;
  rows_ = {};
  if (is_json() && !is_verbatim()) records_.Encode(batch);
}

bool Units::Next() {
  first_ += rows_.size();
  rows_ = std::span(batch_->selection()).subspan(first_);
  if (rows_.empty()) return false;
  const uint64_t end = number() * reading_.unit_records - records_before_;
  rows_ = rows_.first(std::ranges::find_if(rows_, [&](Row row) { return row >= end; }) - rows_.begin());

  constexpr size_t kMostRoomKept = 16 << 20;
  text_.ClearAndTrim(kMostRoomKept);
  if (is_json()) {
    SpellJson();
  } else if (reading_.options.format == InputFormat::kCsv) {
    SpellCsv();
  } else {
    SpellLines();
  }
  return true;
}

void Units::SpellJson() {
  const bool is_chunk = reading_.mode == Reading::Mode::kChunk;
  if (is_chunk) text_.Append('[');
  for (size_t i = first_; i < first_ + rows_.size(); ++i) {
    if (i > first_) text_.Append(',');
    text_.Append(is_verbatim() ? out_->Raw(batch_->origin(batch_->selection()[i])) : records_[i]);
  }
  if (is_chunk) text_.Append(']');
  if (!reading_.output_property.empty()) EscapeLineSeparators(text_);
}

void Units::SpellLines() {
  for (const Row row : rows_) {
    if (!text_.empty()) text_.Append('\n');  // So empty lines at the start vanish, as they do in WSO2.
    text_.Append(batch_->Record(row).text());
  }
}

void Units::SpellCsv() {
  const std::vector<Batch::Column>& columns = batch_->columns();
  if (reading_.repeats_header) {
    for (size_t i = 0; i < columns.size() && !columns[i].name.empty(); ++i) {
      if (i > 0) text_.Append(reading_.options.delimiter);
      text_.Append(columns[i].name);
    }
    text_.Append('\n');
  }
  for (const Row row : rows_) {
    if (row != rows_.front()) text_.Append('\n');
    for (size_t i = 0; i < columns.size() && columns[i].cells[row].kind != Kind::kAbsent; ++i) {
      if (i > 0) text_.Append(reading_.options.delimiter);
      SpellCsvCell(columns[i].cells[row].text());
    }
  }
}

void Units::SpellCsvCell(std::string_view cell) {
  const char quote = *reading_.options.quote;
  const auto is_special = [quote](char byte) { return byte == quote || byte == '\r' || byte == '\n'; };
  if (std::ranges::none_of(cell, is_special) && cell.find(reading_.options.delimiter) == std::string_view::npos) {
    return text_.Append(cell);
  }
  text_.Append(quote);
  for (const char byte : cell) {
    if (byte == quote) text_.Append(quote);
    text_.Append(byte);
  }
  text_.Append(quote);
}

void Units::Fill(Message& message) const {
  Properties& properties = message.properties();
  const auto set = [&](std::string_view name, uint64_t value) { properties.SetText(name, std::to_string(value)); };
  if (reading_.mode == Reading::Mode::kRecord) {
    set("STREAMING_RECORD_NUMBER", number());
  } else {
    // The range takes in bad lines. A bad JSON value is not a record, but the end of its file.
    const size_t rows = reading_.options.format == InputFormat::kJson ? batch_->selection().back() + 1 : batch_->rows();
    set("STREAMING_CHUNK_NUMBER", number());
    set("STREAMING_FIRST_RECORD", std::max((number() - 1) * reading_.unit_records, records_before_) + 1);
    set("STREAMING_LAST_RECORD", std::min(number() * reading_.unit_records, records_before_ + rows));
    set("STREAMING_CHUNK_SIZE", rows_.size());
  }
  if (!reading_.output_property.empty()) return properties.SetText(reading_.output_property, text());
  message.SetPayload(is_json() ? Body::Type::kJson : Body::Type::kText, text());
  if (reading_.options.format == InputFormat::kCsv) {
    message.properties(Scope::kAxis2).SetText("messageType", "text/csv");
  }
}

}  // namespace millrace::wso2
