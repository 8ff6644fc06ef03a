#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "format/charset.h"
#include "format/csv_layout.h"
#include "format/csv_sniffer.h"
#include "format/lines.h"
#include "format/scan.h"
#include "format/splitter.h"
#include "format/trailing_lines.h"

namespace millrace {
namespace {

using Stop = RowScan::Stop;

// Goes through three stages: the lines above the table, which give the dialect; the first row, which gives the layout;
// and the rows. It looks inside a row only as far as it must to know where the next one starts.
class CsvSplitter : public Splitter {
 public:
  CsvSplitter(const ReadOptions& options, const Value& saved)
      : options_(options),
        guard_(options.max_record, saved["line"]),
        lines_skipped_(saved["skipped"].uint64()),
        dialect_{.delimiter = saved["delimiter"].text(),
                 .quote = saved["unquoted"].boolean() ? std::nullopt : options.quote,
                 .padded = saved["padded"].boolean(),
                 .escape = options.escape,
                 .framed = saved["framed"].boolean(),
                 .rule = saved["rule"].text()},
        mark_{saved["decimal_comma"].boolean(), saved["doubts_point"].boolean()},
        width_(saved["width"].uint64()) {
    for (const Value& name : saved["header"].items()) header_.push_back(name.text());
  }

  size_t Split(Block& block, size_t from, bool at_end, size_t limit) override {
    block.layout = layout_;
    while (from < block.text.size() && block.records.size() < limit) {
      const size_t start = from;
      if (dialect_.delimiter.empty()) {
        from = FindTable(block, from, at_end);
        if (from == start && dialect_.delimiter.empty()) break;
        continue;
      }
      if (layout_ == nullptr && (options_.header ? !header_.empty() : width_ > 0)) MakeLayout(block, from);
      if (layout_ != nullptr && !guard_.is_mid_line()) from = SplitQuickly(block, from, limit);
      if (from == start) from = SplitPlainly(block, from, at_end);
      if (from == start) break;
    }
    if (at_end && from == block.text.size() && options_.rules.find_layout) DoubtEnd(block);
    return from;
  }

  void ExpectPause() override { pauses_ = true; }

  Value Save() const override {
    Value saved = Value::Object({{"line", guard_.Save()},
                                 {"skipped", lines_skipped_},
                                 {"delimiter", dialect_.delimiter},
                                 {"padded", dialect_.padded},
                                 {"decimal_comma", mark_.is_comma},
                                 {"width", width_},
                                 {"header", Value::Array({header_.begin(), header_.end()})}});
    if (dialect_.quote != options_.quote) saved.Set("unquoted", true);
    if (mark_.doubts_point) saved.Set("doubts_point", true);
    if (dialect_.framed) saved.Set("framed", true);
    if (!dialect_.rule.empty()) saved.Set("rule", dialect_.rule);
    return saved;
  }

 private:
  // Skips one line, or settles the dialect and returns where the table starts, or needs more text.
  size_t FindTable(const Block& block, size_t from, bool at_end) {
    const std::string_view text = block.text.view();
    const bool must_skip = lines_skipped_ < options_.skip_lines.value_or(0);
    if (must_skip || IsLineEnd(text[from])) {
      const size_t end = FindLineEnd(text, from);
      if (must_skip && end < text.size()) ++lines_skipped_;
      return NextLine(text, end);
    }
    if (!options_.rules.find_layout) {
      dialect_.delimiter = options_.delimiter.empty() ? "," : options_.delimiter;
      return from;
    }
    const bool is_short = text.size() - from <= kCsvSampleSize;
    if (is_short && !at_end && !(pauses_ && FindLineEnd(text, from) < text.size())) return from;
    if (lines_skipped_ > 0) notes_.found.push_back(fmt::format("skipped to line {}", lines_skipped_ + 1));
    try {
      const CsvFindings findings = SniffCsv(text.substr(from, kCsvSampleSize), is_short && at_end, options_, notes_);
      dialect_ = findings.dialect;
      mark_ = findings.mark;
      width_ = std::min(findings.width, kMostColumns);
      lines_skipped_ += CountLineEnds(text.substr(from, findings.start), false);
      return from + findings.start;
    } catch (const Error& error) {
      throw SplitError(from, error.what(), error.hint());
    }
  }

  void MakeLayout(Block& block, size_t at) {
    try {
      layout_ = std::make_shared<CsvLayout>(options_, dialect_, mark_.SpellingWith(options_), header_, width_, notes_);
    } catch (const Error& error) {
      throw SplitError(at, error.what(), error.hint());
    }
    block.layout = layout_;
    notes_.Log(block.file->name);
  }

  void DoubtEnd(const Block& block) const {
    if (dialect_.delimiter.empty() && options_.skip_lines > 0U) {
      LogWarning("{}: nothing is left of it below skip_lines", block.file->name);
    }
    if (block.records.empty() || options_.skip_last_lines > 0) return;
    const Block::Span span = block.records.back();
    WarnIfRowOfTotals(block.file->name, block.text.view().substr(span.begin, span.end - span.begin), dialect_);
  }

  // Takes the rows that the vector loop is sure of.
  size_t SplitQuickly(Block& block, size_t base, size_t limit) {
    const std::string_view text = block.text.view();
    const size_t count = block.records.size();
    const std::span<const uint32_t> ends = finder_.InCsv(text.substr(base), dialect_, limit - count);
    block.records.resize(std::min(limit, count + ends.size()));
    Block::Span* record = block.records.data() + count;
    const Block::Span* const full = block.records.data() + block.records.size();
    const char delimiter = dialect_.delimiter[0];
    const uint8_t last_blank = dialect_.rule.empty() ? ' ' : UINT8_MAX;  // A rule may start with any byte.
    size_t from = base;
    for (const uint32_t offset : ends) {
      const size_t end = base + offset;
      if (end - from > options_.max_record || record == full) break;
      const bool may_be_empty = static_cast<uint8_t>(text[from]) <= last_blank || text[from] == delimiter;
      // The LF of a CRLF goes as an empty line.
      if (!may_be_empty || !IsSkipped({text.data() + from, end - from})) {
        *record++ = {static_cast<uint32_t>(from), static_cast<uint32_t>(end)};
      }
      from = end + 1;
    }
    block.records.resize(record - block.records.data());
    return skips_marks() ? StopAtMark(block, count, from) : from;
  }

  // Where files were joined, a byte-order mark starts a row. With a header that row repeats it, and is rejected.
  bool skips_marks() const { return !options_.header && options_.rules.find_layout; }

  // Takes back the records from the first on that has a mark, not counting those before `first`. Returns where to go
  // on.
  static size_t StopAtMark(Block& block, size_t first, size_t end) {
    for (size_t i = first; i < block.records.size(); ++i) {
      const size_t begin = block.records[i].begin;
      if (!block.text.view().substr(begin).starts_with(kByteOrderMark)) continue;
      block.records.resize(i);
      return begin;
    }
    return end;
  }

  // Takes any one row, or returns `from` if that needs more text.
  size_t SplitPlainly(Block& block, size_t from, bool at_end) {
    const std::string_view text = block.text.view();
    const bool is_header = options_.header && layout_ == nullptr;
    const size_t start = from;
    const std::optional<size_t> line_end = guard_.Take(block, from, at_end);
    if (is_header && !block.flaws.empty()) FailHeader(block, start);
    if (!line_end) return from;
    if (skips_marks() && text.substr(from).starts_with(kByteOrderMark)) return from + kByteOrderMark.size();
    if (IsSkipped(text.substr(from, *line_end - from))) return guard_.Leave(text, *line_end);

    // Stopping at the first cell too many bounds how often a run of damaged rows is scanned again.
    const bool counts_cells = layout_ != nullptr && !options_.rules.keep_ragged_rows;
    const std::string_view rest = text.substr(from, options_.max_record + 1);
    CsvDialect dialect = dialect_;
    dialect.padded = dialect.padded || (is_header && options_.rules.find_layout);
    const RowScan scan = ScanRow(rest, dialect, counts_cells ? width_ : kMostColumns, cells_);
    const size_t end = from + scan.end;
    const bool spans_lines = end > *line_end;
    const size_t lookahead = scan.stop == Stop::kTextAfterQuote ? dialect_.delimiter.size() : 1;
    const bool is_cut_off = spans_lines && scan.end + lookahead > rest.size();
    const bool is_too_long = is_cut_off && rest.size() > options_.max_record;
    if (is_cut_off && !is_too_long && !at_end) return from;

    std::string damage = DamageOf(scan.stop, spans_lines, is_too_long, counts_cells);
    if (damage.empty()) {
      const size_t row_end = std::max(end, *line_end);
      if (layout_ == nullptr) TakeFirstRow(block, from, row_end);
      const bool ends_as_in_dos = row_end == text.size() && text.back() == '\x1A' && options_.rules.find_layout;
      const size_t record_end = row_end - (ends_as_in_dos ? 1 : 0);
      if (!is_header) block.records.push_back({static_cast<uint32_t>(from), static_cast<uint32_t>(record_end)});
      return guard_.Leave(text, row_end);
    }
    // The quote may be a stray one, and the lines that it swallowed rows of their own. So only this line is lost.
    block.Reject(from, *line_end, damage + AdviceFor(scan.stop, text.substr(from, *line_end - from), counts_cells));
    if (is_header) FailHeader(block, from);
    if (options_.rules.bad_quote_fails_file) throw SplitError(from, Withdraw(block));
    return guard_.Leave(text, *line_end);
  }

  // Why the row that was just scanned cannot be trusted to end where the scan did. Empty if it can.
  std::string DamageOf(Stop stop, bool spans_lines, bool is_too_long, bool counts_cells) const {
    if (is_too_long) return "a quote is not closed within max_record, " + FormatSize(options_.max_record);
    if (stop == Stop::kOpenQuote) return "a quote is never closed";
    if (stop == Stop::kTextAfterQuote) {
      return spans_lines ? "a quote is not closed where a cell ends"
                         : fmt::format("text follows the closing quote of cell {}", cells_.size());
    }
    if (!spans_lines && layout_ != nullptr) return "";  // The parser counts its cells.
    if (!counts_cells) return stop == Stop::kRowEnd ? "" : fmt::format("the row has over {} cells", kMostColumns);
    if (stop == Stop::kRowEnd && (cells_.size() == width_ || options_.pad_short_rows)) return "";
    return fmt::format("a quote runs past the end of the line, and the row that it makes does not have {} cells",
                       width_);
  }

  std::string AdviceFor(Stop stop, std::string_view line, bool counts_cells) const {
    if (stop == Stop::kTooManyCells && !counts_cells) return "";
    if (options_.rules.find_layout && !dialect_.escape && line.find("\\\"") != std::string_view::npos) {
      return "; set escape: \\ if a backslash makes text of a quote";
    }
    constexpr std::string_view kDouble = "; double a quote that is part of the text";
    return fmt::format("{}{}", kDouble, options_.rules.find_layout ? ", or set quote: none" : "");
  }

  void TakeFirstRow(Block& block, size_t from, size_t end) {
    if (width_ == 0) width_ = cells_.size();
    if (options_.header) {
      CheckCharset(block, from, end);
      for (const RawCell& cell : cells_) {
        std::string& name = header_.emplace_back(cell.text);
        name.resize(Unescape(cell, dialect_, name.data()));
      }
    }
    MakeLayout(block, from);
  }

  static void CheckCharset(const Block& block, size_t from, size_t end) {
    const std::string_view header = block.text.view().substr(from, end - from);
    if (!IsUtf8(header)) throw SplitError(from, "the header " + NotValidIn(block.file->charset));
    if (header.find('\0') == std::string_view::npos) return;
    throw SplitError(from, "the header holds a NUL byte", "set charset if the file is text, for instance to UTF-16LE");
  }

  // Takes back the record that was rejected last, and returns the reason.
  static std::string Withdraw(Block& block) {
    std::string reason = std::move(block.flaws.back().reason);
    block.flaws.pop_back();
    block.records.pop_back();
    return reason;
  }

  [[noreturn]] static void FailHeader(Block& block, size_t at) {
    const Block::Span span = block.records.back();
    const std::string reason = Withdraw(block);
    CheckCharset(block, span.begin, span.end);
    throw SplitError(at, "cannot read the header: " + reason);
  }

  bool IsSkipped(std::string_view line) const {
    return line.empty() || (options_.rules.find_layout && IsEmptyRow(line, dialect_.delimiter)) ||
           IsDrawn(line, dialect_);
  }

  const ReadOptions options_;
  LineGuard guard_;
  uint64_t lines_skipped_;
  CsvDialect dialect_;  // Without a delimiter until the table is found.
  FoundMark mark_;
  size_t width_;  // 0 until it is known.
  std::vector<std::string> header_;
  std::shared_ptr<const CsvLayout> layout_;
  TableNotes notes_;
  std::vector<RawCell> cells_;
  LineEndFinder finder_;
  bool pauses_ = false;
};

}  // namespace

std::unique_ptr<Splitter> MakeCsvSplitter(const ReadOptions& options, const Value& saved) {
  return SkippingLastLines(std::make_unique<CsvSplitter>(options, saved), options, saved);
}

}  // namespace millrace
