#include "format/csv_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "data/json.h"
#include "data/json_scan.h"
#include "format/csv_row.h"
#include "format/scan.h"

namespace millrace {
namespace {

// Whether a spreadsheet would run it, if need be after trimming it. A number such as -5 starts like a formula, but is
// only ever a number.
bool IsFormula(std::string_view text) {
  constexpr std::string_view kStarts = "=+-@\t\r";
  while (text.starts_with(' ') || text.starts_with('\n')) text.remove_prefix(1);
  return !text.empty() && kStarts.find(text[0]) != std::string_view::npos && !IsJsonNumber(text);
}

// Writes rows of cells.
class RowWriter {
 public:
  RowWriter(const WriteOptions& options, Arena& arena, Buffer& out) : options_(options), arena_(arena), out_(out) {}

  // There must be a cell.
  void Write(std::span<const Cell> cells) {
    const size_t start = out_.size();
    for (const Cell& cell : cells) {
      if (!cell.is_null()) WriteText(cell.kind == Kind::kBytes ? arena_.Copy(Base64(cell.text())) : cell.text());
      out_.Append(options_.delimiter);
    }
    out_.Resize(out_.size() - 1);
    if (cells.size() == 1) QuoteIfBlank(start);
    out_.Append('\n');
  }

  // For the usual row, whose cells are short and need no quotes. Writes nothing of any other.
  bool WriteIfPlain(std::span<const Cell* const> table, Row row) {
    if (options_.escape_formulas) return false;
    char* const start = out_.Room(table.size() * (kShortCell + 1));
    char* const end = CopyPlainCells(table, row, options_.delimiter, start);
    if (end == nullptr) return false;
    end[-1] = '\n';
    out_.Extend(end - start);
    return true;
  }

 private:
  void WriteText(std::string_view padded) {
    const bool is_formula = options_.escape_formulas && IsFormula(padded);
    if (!is_formula && CopyIfPlain(padded)) return;
    out_.Append(is_formula ? "\"'" : "\"");
    for (size_t quote = 0; (quote = padded.find('"')) != std::string_view::npos; padded.remove_prefix(quote + 1)) {
      out_.Append(padded.substr(0, quote + 1));
      out_.Append('"');
    }
    out_.Append(padded);
    out_.Append('"');
  }

  // Appends the text unless it needs quotes.
  bool CopyIfPlain(std::string_view padded) {
    char* room = out_.Room(padded.size());
    for (size_t done = 0; done < padded.size(); done += sizeof(uint64_t)) {
      const uint64_t word = LoadWord(padded.data() + done);
      std::memcpy(room + done, &word, sizeof word);
      const uint64_t marks = BytesEqual(word, options_.delimiter) | BytesEqual(word, '"') | BytesEqual(word, '\n') |
                             BytesEqual(word, '\r');
      if (marks != 0 && done + std::countr_zero(marks) / 8 < padded.size()) return false;
    }
    out_.Extend(padded.size());
    return true;
  }

  // Readers skip a blank line.
  void QuoteIfBlank(size_t start) {
    const std::string_view line = out_.view().substr(start);
    if (!Trim(line).empty()) return;
    const std::string quoted = fmt::format("\"{}\"", line);
    out_.Resize(start);
    out_.Append(quoted);
  }

  const WriteOptions& options_;
  Arena& arena_;
  Buffer& out_;
};

// Lays the records of one batch out under the columns of a file.
class Arranger {
 public:
  Arranger(const Batch& batch, const std::vector<std::string>& columns) : batch_(batch), columns_(columns) {
    for (size_t place = 0; place < columns.size(); ++place) places_by_name_.emplace(columns[place], place);
    if (batch.shape() != Batch::Shape::kObject) return;
    for (const Batch::Column& column : batch.columns()) places_.push_back(PlaceOf(column.name));
  }

  // The batch's own columns, if they are the file's and there are several.
  std::vector<const Cell*> AsTable() const {
    if (places_.size() != columns_.size() || places_.size() < 2) return {};
    std::vector<const Cell*> table(places_.size());
    for (size_t index = 0; index < places_.size(); ++index) {
      if (places_[index] == kNowhere) return {};
      table[places_[index]] = batch_.columns()[index].cells;
    }
    return table;
  }

  // Fills `cells`. Returns why the record does not fit, or nothing.
  std::string Arrange(Row row, std::vector<Cell>& cells) const {
    std::string misfit = batch_.IsObject(row) ? ArrangeByName(row, cells) : ArrangeInOrder(row, cells);
    if (misfit.empty() && cells.empty()) return "the record is empty, and a CSV row needs at least one cell";
    return misfit;
  }

 private:
  static constexpr size_t kNowhere = SIZE_MAX;

  size_t PlaceOf(std::string_view name) const {
    const auto found = places_by_name_.find(name);
    return found != places_by_name_.end() ? found->second : kNowhere;
  }

  std::string ArrangeByName(Row row, std::vector<Cell>& cells) const {
    cells.assign(columns_.size(), Cell::Absent());
    if (batch_.shape() == Batch::Shape::kWhole) {
      for (JsonCursor member(batch_.Record(row), batch_.arena()); member.Next();) {
        const size_t place = PlaceOf(member.name());
        if (place == kNowhere) return NoColumnFor(member.name());
        cells[place] = member.value();
      }
      return {};
    }
    for (size_t index = 0; index < places_.size(); ++index) {
      const Batch::Column& column = batch_.columns()[index];
      if (column.cells[row].kind == Kind::kAbsent) continue;
      if (places_[index] == kNowhere) return NoColumnFor(column.name);
      cells[places_[index]] = column.cells[row];
    }
    return {};
  }

  std::string ArrangeInOrder(Row row, std::vector<Cell>& cells) const {
    cells.clear();
    if (batch_.shape() == Batch::Shape::kArray) {
      for (const Batch::Column& column : batch_.columns()) {
        if (column.cells[row].kind != Kind::kAbsent) cells.push_back(column.cells[row]);
      }
    } else if (const Cell record = batch_.Record(row); record.is_array()) {
      for (JsonCursor item(record, batch_.arena()); item.Next();) cells.push_back(item.value());
    } else {
      cells.push_back(record);
    }
    if (columns_.empty() || cells.size() == columns_.size()) return {};
    return fmt::format("the record is not an object, and has {} values for the CSV output's {} columns", cells.size(),
                       columns_.size());
  }

  static std::string NoColumnFor(std::string_view name) {
    return fmt::format("the CSV output has no column for the field {}; use select to give every record the same fields",
                       Quoted(name));
  }

  const Batch& batch_;
  const std::vector<std::string>& columns_;
  std::unordered_map<std::string_view, size_t> places_by_name_;
  std::vector<size_t> places_;  // Of the batch's own columns.
};

}  // namespace

std::string EncodeCsvHeader(const std::vector<std::string>& columns, const WriteOptions& options) {
  if (!options.header || columns.empty()) return {};
  Arena arena;
  std::vector<Cell> names;
  names.reserve(columns.size());
  for (const std::string& column : columns) names.push_back(Cell::Copy(Kind::kText, column, arena));
  Buffer header;
  RowWriter(options, arena, header).Write(names);
  return std::string(header.view());
}

void EncodeCsv(const Batch& batch, const std::vector<std::string>& columns, const WriteOptions& options, Encoded& out,
               std::vector<RowError>& refused) {
  const Arranger arranger(batch, columns);
  RowWriter writer(options, batch.arena(), out.bytes);
  const std::vector<const Cell*> table = arranger.AsTable();
  std::vector<Cell> cells;
  for (const Row row : batch.selection()) {
    if (!table.empty() && writer.WriteIfPlain(table, row)) {
      out.EndRecord();
      continue;
    }
    std::string misfit = arranger.Arrange(row, cells);
    if (misfit.empty()) {
      writer.Write(cells);
      out.EndRecord();
    } else {
      refused.push_back({row, std::move(misfit)});
    }
  }
}

void AppendCsvRow(std::span<const std::string> cells, const CsvDialect& dialect, std::string& out) {
  const size_t start = out.size();
  const char quote = dialect.quote.value_or('\n');
  const auto is_special = [&](char byte) { return byte == quote || byte == '\n' || byte == '\r'; };
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) out += dialect.delimiter;
    if (cell.find(dialect.delimiter) == std::string::npos && std::ranges::none_of(cell, is_special)) {
      out += cell;
    } else if (dialect.quote) {
      out += quote;
      for (const char byte : cell) out.append(byte == quote ? 2 : 1, byte);
      out += quote;
    } else {
      out.resize(start);
      throw Error(Fault::kBadRecord, Quoted(cell) + " cannot be written without quotes");
    }
  }
  out += '\n';
}

}  // namespace millrace
