// Delimiter-separated values and sheets, through millrace's readers.

#include <algorithm>

#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/transformers/json.h"
#include "dialects/gingester/transformers/streams.h"
#include "engine/circuit/records.h"
#include "format/csv_row.h"
#include "format/csv_writer.h"
#include "format/json_lines_writer.h"
#include "format/lines.h"
#include "format/repair.h"
#include "format/xlsx/workbook.h"

namespace millrace::gingester {
namespace {

using circuit::Input;

std::optional<char> Character(const Setup& s, std::string_view name) {
  if (!s.Has(name)) return std::nullopt;
  if (s.String(name).size() != 1) Refuse(fmt::format("{} must be one ASCII character", name), "null is none");
  return s.String(name)[0];
}

CsvDialect DialectOf(const Setup& s) {
  const std::string delimiter = s.String("delimiter");
  if (CountCharacters(delimiter) != 1 || delimiter == "\n" || delimiter == "\r") {
    Refuse("the delimiter must be one character", R"(a tab is "\t")");
  }
  if (Character(s, "quote") == delimiter[0]) Refuse("the delimiter cannot be the quote");
  return {.delimiter = delimiter, .quote = Character(s, "quote"), .escape = Character(s, "escape")};
}

// The reader gives each row as an array. This names the cells.
class Table {
 public:
  Table(CsvDialect dialect, std::optional<std::vector<std::string>> header, std::string extras)
      : dialect_(std::move(dialect)), header_(std::move(header)), extras_(std::move(extras)) {}

  void Inspect(Block& block) {
    if (header_ && block.flaws.empty()) AddBlankLines(block);
    at_line_start_ = block.text.empty() ? at_line_start_ : IsLineEnd(block.text.view().back());
    if (header_ || block.records.empty()) return;
    if (!block.flaws.empty()) throw Error(Fault::kBadFile, block.flaws[0].reason);
    const Block::Span first = block.records[0];
    std::vector<RawCell> cells;
    ScanRow(block.text.view().substr(first.begin, first.end - first.begin), dialect_, kMostColumns, cells);
    header_.emplace();
    for (const RawCell& cell : cells) {
      std::string name(cell.text);
      name.resize(Unescape(cell, dialect_, name.data()));
      header_->emplace_back(JavaTrim(name));
    }
    block.records.erase(block.records.begin());
    AddBlankLines(block, first.end);
  }

  void Encode(Batch& batch, Encoded& out) const {
    const std::vector<Batch::Column> cells = batch.columns();
    std::vector<std::pair<std::string_view, std::vector<const Cell*>>> members;
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string_view name = i < header_->size() ? (*header_)[i] : extras_;
      const auto same = std::ranges::find(members, name, &decltype(members)::value_type::first);
      (same != members.end() ? *same : members.emplace_back(name, std::vector<const Cell*>()))
          .second.push_back(cells[i].cells);
    }
    std::vector<Batch::Column> columns;
    for (const auto& [name, parts] : members) {
      const bool is_extras = cells.size() > header_->size() && name == extras_;
      columns.push_back({name, parts.size() == 1 && !is_extras ? parts[0] : Arrays(batch, parts, is_extras)});
    }
    batch.Replace(Batch::Shape::kObject, std::move(columns));
    EncodeJsonLines(batch, out);
  }

 private:
  static const Cell* Arrays(const Batch& batch, const std::vector<const Cell*>& parts, bool even_of_one) {
    Cell* arrays = batch.arena().AllocateArray<Cell>(batch.rows());
    JsonBuilder array;
    for (const Row row : batch.selection()) {
      arrays[row] = parts[0][row];
      if (parts[even_of_one ? 0 : 1][row].kind == Kind::kAbsent) continue;
      array.StartArray();
      for (const Cell* part : parts) array.Add(part[row]);
      arrays[row] = array.Finish(batch.arena());
    }
    return arrays;
  }

  // The reader passes over empty lines, which here are records of one empty cell. They lie between the records.
  void AddBlankLines(Block& block, uint32_t from = 0) const {
    const std::string_view text = block.text.view();
    const size_t count = block.records.size();
    for (size_t i = 0; i <= count; from = i < count ? block.records[i].end : from, ++i) {
      const uint32_t to = i < count ? block.records[i].begin : text.size();
      for (uint32_t at = from > 0 ? from + 1 : 0; at < to; ++at) {
        const char before = at > 0 ? text[at - 1] : block.follows_cr ? '\r' : at_line_start_ ? '\n' : ' ';
        if (IsLineEnd(text[at]) && IsLineEnd(before) && !(before == '\r' && text[at] == '\n')) {
          block.records.push_back({at, at});
        }
      }
    }
    std::ranges::inplace_merge(block.records, block.records.begin() + static_cast<ptrdiff_t>(count), {},
                               &Block::Span::begin);
  }

  CsvDialect dialect_;
  std::optional<std::vector<std::string>> header_;
  std::string extras_;
  bool at_line_start_ = false;
};

Behaviour DsvToJson(Setup& s) {
  const CsvDialect dialect = DialectOf(s);
  const ReadOptions options{.delimiter = dialect.delimiter,
                            .quote = dialect.quote,
                            .escape = dialect.escape,
                            .header = false,
                            .rules = {.find_layout = false, .keep_ragged_rows = true, .bad_quote_fails_file = true}};
  const Table unread(dialect, s.Has("header") ? std::optional(s.Strings("header")) : std::nullopt, s.String("extras"));
  return [options, unread, charset = s.Charset()](V v) {
    Input text(TextOf(v.in, charset));
    Table table = unread;
    circuit::ReadRecords(text, {.format = InputFormat::kCsv,
                                .splitter = MakeCsvSplitter(options, {}),
                                .inspect = [&](Block& block) { table.Inspect(block); },
                                .encode = [&](Batch& batch, Encoded& out) { table.Encode(batch, out); },
                                .take = EmitRecords(v, JsonRecord)});
  };
}

void WriteRow(const std::vector<std::string>& cells, const CsvDialect& dialect, circuit::Sink& sink) {
  std::string row;
  AppendCsvRow(cells, dialect, row);
  sink.Write(row);
}

Behaviour DsvFromJson(Setup& s) {
  return [dialect = DialectOf(s), sink = std::shared_ptr<circuit::Sink>(), has_header = false](V v) mutable {
    if (v.opening()) {
      sink = EmitSink(v);
      return;
    }
    if (v.finishing()) return sink->Close();
    const JsonTree& json = v.in.tree();
    if (!json.is_container()) Fail(fmt::format("{} is not a JSON object", Quoted(json.ToJson())));
    std::vector<std::string> cells;
    if (!std::exchange(has_header, true) && json.is_object()) {
      for (const auto& member : json.children()) cells.push_back(member.name);
      WriteRow(std::exchange(cells, {}), dialect, *sink);
    }
    for (const auto& member : json.children()) cells.push_back(AsText(*member.value));
    WriteRow(cells, dialect, *sink);
  };
}

// Each row is as wide as the widest so far, so that empty cells at its end keep their columns.
void WriteSheet(const Workbook& book, const Workbook::Sheet& sheet, V v) {
  const auto sink = EmitSink(v, {{"description", Item::Text(sheet.name)}});
  const CsvDialect dialect{.delimiter = ",", .quote = '"'};
  std::vector<std::string> cells;
  for (SheetReader row(book, sheet); row.Next(); circuit::HeedInterrupt()) {
    const auto bad = std::ranges::find(row.cells(), SheetCell::Type::kUnreadable, &SheetCell::type);
    if (bad != row.cells().end()) {
      v.out.Fail(v.context, Error(Fault::kBadFile,
                                  fmt::format("row {0} of the sheet {1} is left out: cell {2}{0} {3}", row.number(),
                                              Quoted(sheet.name), ColumnLetters(bad->column), bad->text)));
      continue;
    }
    cells.assign(std::max<size_t>(cells.size(), row.cells().back().column + 1), "");
    for (const SheetCell& cell : row.cells()) cells[cell.column] = RepairUtf8(std::string(cell.text));
    WriteRow(cells, dialect, *sink);
  }
  sink->Close();
}

void XlsxToCsv(V v) {
  Workbook::CheckStart(v.in.input().Peek(4096));
  uint64_t size = 0;
  const std::unique_ptr<ByteSource> copy = circuit::CopyToDisk(v.in.input(), size);
  const Workbook book(*copy, size);
  for (const Workbook::Sheet& sheet : book.sheets()) WriteSheet(book, sheet, v);
}

}  // namespace

Family DsvTransformers() {
  return {"Tables",
          {
              {"DsvToJson", kInput, kJson, R"(; delimiter=, quote=" escape header... extras=__extras__ charset)",
               DsvToJson},
              {"DsvFromJson", kJson, kSink, R"(; delimiter=, quote=")", DsvFromJson, kOpens | kFinishes | kInline},
              {"XlsxToCsv", kInput, kSink, "", XlsxToCsv},
          }};
}

}  // namespace millrace::gingester
