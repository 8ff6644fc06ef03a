#include "format/xlsx/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <optional>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "data/json.h"
#include "format/csv_sniffer.h"
#include "format/splitter.h"
#include "format/xlsx/layout.h"
#include "format/xlsx/table.h"
#include "format/xlsx/workbook.h"

namespace millrace {
namespace {

// A file up to this size is read only once, so it can come from a pipe and costs a server one request.
constexpr size_t kLargestKept = 32 << 20;

constexpr size_t kLeastRead = 4096;

// As layout.h has it, with `width` cells or more.
void WriteRow(const SheetReader& row, size_t width, Buffer& json) {
  using enum SheetCell::Type;
  const std::span<const SheetCell> cells = row.cells();
  width = std::max<size_t>(width, cells.back().column + 1);
  auto next = cells.begin();
  for (size_t column = 0; column < width; ++column) {
    json.Append(column == 0 ? '[' : ',');
    const SheetCell* cell = next != cells.end() && next->column == column ? &*next++ : nullptr;
    if (cell == nullptr) {
      json.Append("null");
    } else if (cell->type == kUnreadable) {
      json.Append(fmt::format(R"({{"{}":)", kUnreadableKey));
      AppendJsonString(fmt::format("cell {}{} {}", ColumnLetters(column), row.number(), cell->text), json);
      json.Append('}');
    } else if (cell->type == kNumber || cell->type == kBoolean) {
      json.Append(cell->text);
    } else {
      AppendJsonString(cell->text, json);
    }
  }
  json.Append(']');
}

// A row from WriteRow as the table would have it in CSV, which is how trailers are read.
std::string AsCsv(std::string_view json, const SheetLayout& layout) {
  if (!IsUtf8(json)) return std::string(json);
  const Value row = Value::Parse(json);
  std::vector<std::string> texts;
  for (size_t column = layout.left; column < row.items().size(); ++column) {
    const Value& cell = row.items()[column];
    std::string text = cell.type() == Value::Type::kText ? cell.text() : cell.is_null() ? "" : cell.ToJson();
    if (cell.type() == Value::Type::kNumber) std::ranges::replace(text, '.', layout.table.spelling.decimal_mark);
    texts.push_back(std::move(text));
  }
  return AsCsvLine(texts);
}

}  // namespace

class XlsxReader::Impl {
 public:
  Impl(ReadOptions options, std::string name, ByteSource& source, Position from, BlockLimits limits)
      : options_(std::move(options)),
        limits_(limits),
        file_(std::make_shared<Block::File>(Block::File{std::move(name), InputFormat::kXlsx})),
        source_(source),
        position_(std::move(from)),
        keeps_(position_.offset == 0) {}

  void Next(Block& block) {
    block.Clear();
    block.file = file_;
    block.follows_cr = false;
    block.start = block.end = position_;
    try {
      if (!position_.context.empty() || !PassOverBytes(block)) ReadRows(block);
    } catch (const Error& error) {
      if (error.fault() != Fault::kBadFile) throw;
      const std::string place = rows_ && rows_->number() > 0 ? fmt::format(" past row {}", block.end.line - 1) : "";
      block.failure.emplace(Fault::kBadFile, fmt::format("cannot read {}{}: {}", file_->name, place, error.what()),
                            error.hint());
      block.last = true;
    }
    if (block.end.offset == block.start.offset) {
      std::fill_n(block.widths.Room(block.text.size()), block.text.size(), 0);
      block.widths.Extend(block.text.size());
    }
    block.end.records = position_.records + block.records.size();
    position_ = block.end;
  }

 private:
  // A row that has been read ahead, because it may be one of the last.
  struct Pending {
    uint64_t number;
    std::string json;
  };

  // False at the end of the file.
  bool PassOverBytes(Block& block) {
    if (source_.grows()) throw Error(Fault::kBadFile, "a workbook cannot be followed as it grows", "leave follow out");
    const size_t wanted = std::max(limits_.bytes, kLeastRead);
    Buffer& bytes = block.text;
    for (size_t count = 1; count > 0 && bytes.size() < wanted; bytes.Extend(count)) {
      count = source_.Read(position_.offset + bytes.size(), {bytes.Room(wanted - bytes.size()), wanted - bytes.size()});
    }
    if (position_.offset == 0) Workbook::CheckStart(bytes.view());
    block.end.offset += bytes.size();
    keeps_ = keeps_ && block.end.offset <= kLargestKept;
    if (keeps_) {
      kept_.Append(bytes.view());
    } else {
      kept_.ClearAndTrim(0);
    }
    return !bytes.empty();
  }

  void Open() {
    if (keeps_) {
      book_.emplace(kept_.view());
    } else {
      book_.emplace(source_, position_.offset);
    }
    TableNotes notes;
    const Workbook::Sheet& sheet = FindSheet(*book_, options_.sheet, notes);
    try {
      table_ = FindTable(*book_, sheet, options_, notes);
      if (!table_.saved.is_null()) layout_ = std::make_shared<SheetLayout>(options_, table_.saved, notes);
    } catch (const Error& error) {
      if (error.fault() != Fault::kBadFile) throw;
      throw Error(Fault::kBadFile, fmt::format("in the sheet {}, {}", Quoted(sheet.name), error.what()), error.hint());
    }
    context_ = Value::Object({{"splitter", table_.saved}}).ToJson();
    if (position_.records > 0 && Value::Parse(position_.context)["splitter"]["sheet"].text() != sheet.name) {
      throw Error(Fault::kUsage,
                  fmt::format("{} is partly read, from another sheet than {}", file_->name, Quoted(sheet.name)),
                  "put sheet back until the file is done, or use `millrace forget` to read it again from the top");
    }
    notes.Log(file_->name);
    rows_.emplace(*book_, sheet);
  }

  void ReadRows(Block& block) {
    if (!rows_) Open();
    block.end.context = context_;
    block.layout = layout_;
    while (!IsFull(block)) {
      if (!rows_->Next(std::max(table_.first_row, position_.line))) return Finish(block);
      if (IsBlankRow(rows_->cells())) continue;
      json_.Clear();
      WriteRow(*rows_, layout_->left + layout_->table.columns.size(), json_);
      if (options_.skip_last_lines == 0) {
        Add(block, rows_->number(), json_.view());
        continue;
      }
      pending_.push_back({rows_->number(), std::string(json_.view())});
      if (pending_.size() <= options_.skip_last_lines) continue;
      Add(block, pending_.front().number, pending_.front().json);
      pending_.pop_front();
    }
  }

  bool IsFull(const Block& block) const {
    if (block.records.empty()) return false;
    if ((position_.records + block.records.size()) % limits_.multiple == 0) {
      return block.text.size() >= limits_.bytes || block.records.size() >= limits_.records;
    }
    if (block.text.size() > kMostBlockBytes) throw ChunkTooLarge();
    return false;
  }

  // A row that is no record is an empty line.
  void Add(Block& block, uint64_t number, std::string_view json) const {
    const size_t gap = number - block.end.line;
    std::fill_n(block.text.Room(gap), gap, '\n');
    block.text.Extend(gap);
    const size_t begin = block.text.size();
    block.text.Append(json);
    if (json.size() <= options_.max_record) {
      block.records.push_back({static_cast<uint32_t>(begin), static_cast<uint32_t>(block.text.size())});
    } else {
      block.Reject(
          begin, block.text.size(),
          fmt::format("the row is larger than {}; raise max_record to read it", FormatSize(options_.max_record)));
    }
    block.text.Append('\n');
    block.end.line = number + 1;
  }

  void Finish(Block& block) const {
    block.last = true;
    if (json_.empty()) return;
    for (const Pending& row : pending_)
      block.trailer += (block.trailer.empty() ? "" : "\n") + AsCsv(row.json, *layout_);
    if (!pending_.empty()) {
      LogInfo("{}: skipped {} at the end", file_->name, Quoted(block.trailer));
    } else {
      WarnIfRowOfTotals(file_->name, AsCsv(json_.view(), *layout_), layout_->table.dialect);
    }
  }

  const ReadOptions options_;
  const BlockLimits limits_;
  const std::shared_ptr<const Block::File> file_;
  ByteSource& source_;
  Position position_;  // It has a context once all the bytes have been seen.
  std::string context_;

  bool keeps_;
  Buffer kept_;
  std::optional<Workbook> book_;
  SheetTable table_;
  std::shared_ptr<const SheetLayout> layout_;  // Null for an empty sheet.
  std::optional<SheetReader> rows_;
  Buffer json_;  // Of the last row.
  std::deque<Pending> pending_;
};

XlsxReader::XlsxReader(const ReadOptions& options, std::string name, ByteSource& source, Position from,
                       BlockLimits limits)
    : impl_(std::make_unique<Impl>(options, std::move(name), source, std::move(from), limits)) {}

XlsxReader::~XlsxReader() = default;

void XlsxReader::Next(Block& block) { impl_->Next(block); }

}  // namespace millrace
