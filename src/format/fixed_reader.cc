// Fixed-width text: a record on each line, or records of one length with nothing between them.

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/column_type.h"
#include "format/csv_layout.h"
#include "format/lines.h"
#include "format/splitter.h"
#include "format/trailing_lines.h"

namespace millrace {
namespace {

using Field = FixedOptions::Field;
using Unit = FixedOptions::Unit;

constexpr size_t kNone = std::string_view::npos;

struct FixedLayout final : Layout {
  explicit FixedLayout(const ReadOptions& options) : fixed(options.fixed), spelling(SpellingOf(options)) {}

  FixedOptions fixed;
  Spelling spelling;
};

// Mainframes pad with NULs too, and DOS ends a file with Ctrl-Z.
bool IsPadding(char byte) { return byte == ' ' || byte == '\0' || byte == '\t' || byte == '\f' || byte == '\x1A'; }

bool IsBlank(std::string_view text) { return std::ranges::all_of(text, IsPadding); }

std::string_view Unpadded(std::string_view text) {
  while (!text.empty() && IsPadding(text.back())) text.remove_suffix(1);
  while (!text.empty() && IsPadding(text.front())) text.remove_prefix(1);
  return text;
}

bool IsAscii(std::string_view text) {
  char bits = 0;
  for (const char byte : text) bits |= byte;
  return (bits & 0x80) == 0;
}

// How many of the file's own bytes a byte of the text stands for.
size_t SourceBytesAt(const Block& block, size_t at) {
  return block.widths.empty() ? 1 : static_cast<uint8_t>(block.widths.data()[at]);
}

class FixedSplitter final : public Splitter {
 public:
  FixedSplitter(const ReadOptions& options, const Value& saved)
      : layout_(std::make_shared<FixedLayout>(options)),
        lines_to_skip_(options.skip_lines.value_or(0)),
        guard_(options.max_record, saved["line"]),
        stage_(static_cast<Stage>(saved["stage"].uint64())),
        lines_skipped_(saved["skipped"].uint64()),
        header_(saved["heading"].text()) {}

  size_t Split(Block& block, size_t from, bool at_end, size_t limit) override {
    block.layout = layout_;
    while (from < block.text.size() && block.records.size() < limit) {
      const size_t start = from;
      if (layout_->fixed.record_length > 0) {
        from = SplitByLength(block, from, at_end);
      } else if (const std::optional<size_t> end = guard_.Take(block, from, at_end)) {
        // Where files were joined, a byte-order mark would shift every field of the line.
        if (block.text.view().substr(from).starts_with(kByteOrderMark)) from += kByteOrderMark.size();
        Take(block, from, *end);
        from = guard_.Leave(block.text.view(), *end);
      }
      if (from == start) break;
    }
    return from;
  }

  Value Save() const override {
    return Value::Object({{"line", guard_.Save()},
                          {"stage", static_cast<int>(stage_)},
                          {"skipped", lines_skipped_},
                          {"heading", header_}});
  }

 private:
  // Checkpoints hold these numbers.
  enum class Stage : uint8_t { kAboveTable = 0, kBelowHeader = 1, kRecords = 2 };

  size_t SplitByLength(Block& block, size_t from, bool at_end) {
    const std::string_view text = block.text.view();
    const size_t length = layout_->fixed.record_length;
    size_t end = from;
    size_t bytes = 0;
    for (; end < text.size() && (bytes < length || SourceBytesAt(block, end) == 0); ++end) {
      bytes += SourceBytesAt(block, end);
    }
    if (end == text.size() && !at_end && (bytes < length || !IsAscii(text.substr(end - 1)))) return from;
    const std::string_view record = text.substr(from, end - from);
    if (bytes < length && IsBlank(Trim(record))) return end;
    if (bytes < length) {
      throw SplitError(from, fmt::format("the last record has {} of its {} bytes", bytes, length),
                       "the file may have been cut short, or record_length is wrong");
    }
    // After either of these, each record would be shifted.
    if (bytes > length || (end < text.size() && !StartsCharacter(text[end]) && !IsAscii(text.substr(end - 1, 1)))) {
      throw SplitError(from, "a record ends inside a character",
                       "check charset and record_length, which counts bytes and not characters");
    }
    if (FindLineEnd(record) < record.size()) {
      throw SplitError(from, "a record holds a line end", "leave record_length out if each record is on a line");
    }
    Take(block, from, end);
    return end;
  }

  void Take(Block& block, size_t from, size_t end) {
    const std::string_view line = block.text.view().substr(from, end - from);
    if (stage_ == Stage::kAboveTable && lines_skipped_ < lines_to_skip_) {
      ++lines_skipped_;
    } else if (IsBlank(line) || (stage_ != Stage::kRecords && TakeHeading(block, line))) {
      return;
    } else if (line == header_) {
      block.Reject(from, end, "the line repeats the header, as happens where files were joined");
    } else {
      block.records.push_back({static_cast<uint32_t>(from), static_cast<uint32_t>(end)});
    }
  }

  // Whether the line is the header, or a rule that is drawn below it.
  bool TakeHeading(const Block& block, std::string_view line) {
    if (std::exchange(stage_, Stage::kRecords) == Stage::kBelowHeader) {
      return line.find_first_not_of("-=+ ") == kNone && (line.find("--") != kNone || line.find("==") != kNone);
    }
    std::string names;
    for (const Field& field : layout_->fixed.fields) names += field.name;
    if (!layout_->fixed.header.value_or(FoldName(line) == FoldName(names))) return false;
    LogInfo("{}: skipped the header, {}", block.file->name, Quoted(line));
    constexpr size_t kLongestKept = 4096;
    if (line.size() <= kLongestKept && IsUtf8(line)) header_ = line;
    stage_ = Stage::kBelowHeader;
    return true;
  }

  const std::shared_ptr<const FixedLayout> layout_;
  const uint64_t lines_to_skip_;
  LineGuard guard_;
  Stage stage_;
  uint64_t lines_skipped_;
  std::string header_;
};

// One record, measured in the unit of the widths.
class Ruler {
 public:
  Ruler(const Block& block, Block::Span span, Unit unit, std::vector<uint32_t>& starts)
      : line_(block.text.view().substr(span.begin, span.end - span.begin)), starts_(starts) {
    starts_.clear();
    if ((unit == Unit::kCharacters || block.widths.empty()) && IsAscii(line_)) return;
    for (uint32_t at = 0; at < line_.size(); ++at) {
      const size_t units = unit == Unit::kBytes ? SourceBytesAt(block, span.begin + at) : StartsCharacter(line_[at]);
      for (size_t i = 0; i < units; ++i) starts_.push_back(i == 0 && StartsCharacter(line_[at]) ? at : kInside);
    }
  }

  std::string_view line() const { return line_; }
  bool is_plain() const { return starts_.empty(); }  // Each byte of the text is a unit.
  size_t length() const { return is_plain() ? line_.size() : starts_.size(); }

  // As much of it as the line has. Nothing if either end is inside a character.
  std::optional<std::string_view> Cut(size_t begin, size_t end) const {
    const size_t from = StartOf(begin);
    const size_t to = StartOf(end);
    if (from == kInside || to == kInside) return std::nullopt;
    return std::string_view(line_.data() + from, to - from);
  }

 private:
  static constexpr uint32_t kInside = UINT32_MAX;

  size_t StartOf(size_t unit) const { return unit >= length() ? line_.size() : is_plain() ? unit : starts_[unit]; }

  std::string_view line_;
  std::vector<uint32_t>& starts_;  // Of each unit, in the line.
};

// Cuts all records into text cells first, and then works column by column.
class FixedParser final : public Parser {
 public:
  void Parse(const Block& block, Batch& batch, std::vector<RowError>& bad) override {
    const auto& layout = static_cast<const FixedLayout&>(*block.layout);
    fixed_ = &layout.fixed;
    batch.Replace(Batch::Shape::kObject, {});
    columns_.clear();
    for (const Field& field : fixed_->fields) columns_.push_back(batch.AddColumn(batch.arena().Copy(field.name)));

    std::erase_if(batch.selection(), [&](Row row) {
      std::string reason = CutRow(block, row);
      if (reason.empty()) return false;
      bad.push_back({row, std::move(reason)});
      return true;
    });
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Field& field = fixed_->fields[i];
      failed_.clear();
      ConvertColumn(field.type, layout.spelling, columns_[i], batch.selection(), batch.arena(), failed_);
      for (const Row row : failed_) {
        bad.push_back({row, fmt::format("field {}: {}", Printable(field.name),
                                        ExplainFailure(field.type, layout.spelling, columns_[i][row].text()))});
      }
    }
  }

 private:
  // Returns why it cannot, if so.
  std::string CutRow(const Block& block, Row row) {
    const Ruler ruler(block, block.records[row], fixed_->unit.value_or(Unit::kCharacters), starts_);
    for (size_t i = 0; i < columns_.size(); ++i) {
      const Field& field = fixed_->fields[i];
      const std::optional<std::string_view> text = ruler.Cut(field.begin, field.end);
      if (!text) return fmt::format("field {} starts or ends inside a character", Printable(field.name));
      columns_[i][row] = Cell::Of(Kind::kText, Unpadded(*text));
    }
    if (ruler.length() == fixed_->length || fixed_->record_length > 0) return "";
    if (ruler.length() < fixed_->length) {
      if (std::string reason = DoubtShortLine(ruler); !reason.empty()) return reason;
    } else if (const auto rest = ruler.Cut(fixed_->length, SIZE_MAX); !rest || !IsBlank(*rest)) {
      return fmt::format(
          "the record is {} wide, and text follows the last field, which ends at {}; add a field called "
          "filler to leave it out",
          ruler.length(), fixed_->length);
    }
    return fixed_->unit || ruler.is_plain() ? "" : DoubtUnit(block, row);
  }

  // Many programs drop the spaces at the end of a line. Anything else that makes it short spoils a value.
  std::string DoubtShortLine(const Ruler& ruler) const {
    if (ruler.line().find('\t') != kNone) return "the line is short and holds a tab; turn tabs into spaces";
    for (const Field& field : fixed_->fields) {
      if (field.begin >= ruler.length() || field.end <= ruler.length()) continue;
      const std::string_view text = *ruler.Cut(field.begin, field.end);
      const bool is_figure = field.type == ColumnType::kInteger || field.type == ColumnType::kNumber;
      const bool has_leading_zero = text.size() > 1 && text[0] == '0' && text[1] >= '0' && text[1] <= '9';
      if (IsPadding(text.back()) || !(text[0] == ' ' || (is_figure && has_leading_zero))) continue;
      return fmt::format("the line ends at {}, inside field {}, which is padded on the left and ends at {}{}",
                         ruler.length(), Printable(field.name), field.end,
                         fixed_->unit || ruler.is_plain() ? "" : "; set width_unit: bytes if the widths count those");
    }
    return "";
  }

  // The line does not have the expected count of characters. If it has that many bytes, it was probably padded to them.
  std::string DoubtUnit(const Block& block, Row row) {
    const Ruler bytes(block, block.records[row], Unit::kBytes, starts_);
    if (bytes.length() > fixed_->length && !IsBlank(bytes.Cut(fixed_->length, SIZE_MAX).value_or("?"))) return "";
    if (bytes.length() < fixed_->length) return "";
    bool differs = false;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const std::optional<std::string_view> text = bytes.Cut(fixed_->fields[i].begin, fixed_->fields[i].end);
      if (!text) return "";
      differs = differs || Unpadded(*text) != columns_[i][row].text();
    }
    return differs ? "the line fits the fields if their widths count bytes; set width_unit: bytes or characters" : "";
  }

  const FixedOptions* fixed_ = nullptr;
  std::vector<Cell*> columns_;
  std::vector<uint32_t> starts_;
  std::vector<Row> failed_;
};

}  // namespace

std::unique_ptr<Splitter> MakeFixedSplitter(const ReadOptions& options, const Value& saved) {
  return SkippingLastLines(std::make_unique<FixedSplitter>(options, saved), options, saved);
}

std::unique_ptr<Parser> MakeFixedParser() { return std::make_unique<FixedParser>(); }

}  // namespace millrace
