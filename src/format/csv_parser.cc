#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "data/selection.h"
#include "format/charset.h"
#include "format/csv_cutter.h"
#include "format/csv_layout.h"
#include "format/splitter.h"

namespace millrace {
namespace {

using Role = CsvLayout::Column::Role;

// Each cell past the header's costs a column for the whole batch.
constexpr size_t kMostSurplusCells = 1024;

constexpr const char* kRepeatsHeader = "the row repeats the header, as happens where files were joined";

// Cuts all rows into text cells first, and then works column by column.
class CsvParser : public Parser {
 public:
  void Parse(const Block& block, Batch& batch, std::vector<RowError>& bad) override {
    if (block.layout == nullptr) {  // No row has been sound so far.
      batch.AddColumn();
      return;
    }
    layout_ = static_cast<const CsvLayout*>(block.layout.get());
    batch_ = &batch;
    bad_.clear();
    columns_.clear();
    while (columns_.size() < layout_->columns.size()) columns_.push_back(arena().AllocateArray<Cell>(batch.rows()));

    CutRows(block, batch.selection(), layout_->dialect, columns_, left_);
    for (const Row row : left_.escaped) {
      for (Cell* cells : columns_) {
        const std::string_view text = cells[row].text();
        if (*text.end() == layout_->dialect.quote) cells[row] = Unescaped({text, true});
      }
    }
    for (const Row row : left_.irregular) CutPlainly(block, row);
    Deselect(batch.selection(), bad_);
    if (layout_->header.size() > 1 && !layout_->types_refuse_header) RejectRepeatedHeaders();
    batch.Replace(as_objects() ? Batch::Shape::kObject : Batch::Shape::kArray, FinishColumns(block));
    std::ranges::move(bad_, std::back_inserter(bad));
  }

 private:
  Arena& arena() const { return batch_->arena(); }
  bool as_objects() const { return layout_->has_header && !layout_->rules.array_rows; }

  Cell Unescaped(RawCell cell) const {
    const CsvDialect& dialect = layout_->dialect;
    const auto holds = [&](std::optional<char> byte) {
      return byte && cell.text.find(*byte) != std::string_view::npos;
    };
    if (!(cell.quoted && holds(dialect.quote)) && !holds(dialect.escape)) return Cell::Of(Kind::kText, cell.text);
    char* text = arena().Allocate(cell.text.size());
    return Cell::Of(Kind::kText, {text, Unescape(cell, dialect, text)});
  }

  void CutPlainly(const Block& block, Row row) {
    const Block::Span span = block.records[row];
    const size_t width = layout_->columns.size();
    const size_t most = width + kMostSurplusCells;
    const std::string_view text = block.text.view().substr(span.begin, span.end - span.begin);
    const RowScan scan = ScanRow(text, layout_->dialect, most, cells_);
    const bool is_padded = layout_->pads_short_rows && cells_.size() < width;
    const bool fits = cells_.size() == width || is_padded || layout_->rules.keep_ragged_rows;
    if (scan.stop != RowScan::Stop::kRowEnd || !fits) {
      bad_.push_back({row, WrongWidth(text, scan.stop == RowScan::Stop::kRowEnd)});
      return;
    }
    while (!as_objects() && columns_.size() < cells_.size()) {
      columns_.push_back(arena().AllocateArray<Cell>(batch_->rows()));
      std::fill_n(columns_.back(), batch_->rows(), Cell::Absent());
    }
    for (size_t i = 0; i < columns_.size(); ++i) {
      Cell& cell = columns_[i][row];
      if (i < cells_.size()) {
        cell = Unescaped(cells_[i]);
      } else {
        cell = is_padded && layout_->columns[i].role == Role::kPlain ? Cell::Null() : Cell::Absent();
      }
    }
  }

  // Files that were joined keep their headers, each perhaps with a byte-order mark that hides its first quote.
  bool RepeatsHeader(Row row) const {
    const std::vector<std::string>& header = layout_->header;
    const auto is_name = [&](size_t column) { return Trim(columns_[column][row].text()) == header[column]; };
    size_t column = 1;
    while (column < header.size() && is_name(column)) ++column;
    return column > 1 && column == header.size() && (is_name(0) || columns_[0][row].text().starts_with(kByteOrderMark));
  }

  void RejectRepeatedHeaders() {
    const char initial = layout_->header[1].c_str()[0];
    const Cell* const seconds = columns_[1];
    for (const Row row : batch_->selection()) {
      const char first = *seconds[row].data;
      if (first != initial && first != ' ' && initial != '\0') continue;
      if (RepeatsHeader(row)) bad_.push_back({row, kRepeatsHeader});
    }
  }

  std::string WrongWidth(std::string_view row, bool counted_all) const {
    const size_t width = layout_->columns.size();
    const size_t count = cells_.size();
    std::string reason = fmt::format("the row has {}{} cell{} instead of {}", counted_all ? "" : "over ", count,
                                     count == 1 ? "" : "s", width);
    if (width == 1) return reason + "; set skip_lines if a title stands above the table, or else set delimiter";
    if (count < width) return reason + "; set pad_short_rows if cells may be left out, or skip_last_lines for a footer";
    const CsvDialect& dialect = layout_->dialect;
    if (!dialect.escape && row.find('\\' + dialect.delimiter) != std::string_view::npos) {
      return reason + "; set escape: \\ if a backslash makes text of a delimiter";
    }
    return reason + fmt::format("; a cell that holds {} needs quotes", Quoted(dialect.delimiter));
  }

  std::vector<Batch::Column> FinishColumns(const Block& block) {
    std::vector<Batch::Column> finished;
    finished.reserve(columns_.size());
    for (size_t i = 0; i < layout_->columns.size(); ++i) {
      const CsvLayout::Column& column = layout_->columns[i];
      Cell* cells = columns_[i];
      const bool is_unused = (column.role == Role::kSpare || column.role == Role::kExcess) && DropBlanks(cells);
      if (is_unused) continue;
      Convert(block, i);
      if (column.role == Role::kPlain || column.role == Role::kSpare) {
        finished.push_back({arena().Copy(column.name), cells});
        continue;
      }
      for (const Row row : batch_->selection()) {
        if (cells[row].kind == Kind::kAbsent) continue;
        if (column.role == Role::kRepeat) {
          columns_[column.first][row] = cells[row];
        } else {
          bad_.push_back({row, fmt::format("{} stands past the last column of the header", Quoted(cells[row].text()))});
        }
      }
    }
    for (size_t i = layout_->columns.size(); i < columns_.size(); ++i) finished.push_back({{}, columns_[i]});
    return finished;
  }

  // Makes blank cells absent, and returns whether all were.
  bool DropBlanks(Cell* cells) const {
    bool all = true;
    for (const Row row : batch_->selection()) {
      if (Trim(cells[row].text()).empty()) {
        cells[row] = Cell::Absent();
      } else {
        all = false;
      }
    }
    return all;
  }

  void Convert(const Block& block, size_t index) {
    const CsvLayout::Column& column = layout_->columns[index];
    failed_.clear();
    ConvertColumn(column.type, layout_->spelling, columns_[index], batch_->selection(), arena(), failed_);
    const auto explain = [&](Row row) {
      return fmt::format("column {}: {}", layout_->has_header ? Printable(column.name) : std::to_string(index),
                         ExplainFailure(column.type, layout_->spelling, columns_[index][row].text()));
    };
    if (!layout_->rules.keep_unconverted) {
      for (const Row row : failed_) bad_.push_back({row, RepeatsHeader(row) ? kRepeatsHeader : explain(row)});
    } else if (!failed_.empty() && !layout_->warned[index].exchange(true)) {
      LogWarning("{}:{}: {}; such cells stay text", block.file->name, block.Describe(failed_[0]).line,
                 explain(failed_[0]));
    }
  }

  const CsvLayout* layout_ = nullptr;
  Batch* batch_ = nullptr;
  std::vector<Cell*> columns_;
  std::vector<RowError> bad_;
  UncutRows left_;
  std::vector<RawCell> cells_;
  std::vector<Row> failed_;
};

}  // namespace

std::unique_ptr<Parser> MakeCsvParser() { return std::make_unique<CsvParser>(); }

}  // namespace millrace
