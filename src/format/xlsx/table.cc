#include "format/xlsx/table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "format/charset.h"
#include "format/csv_row.h"
#include "format/csv_writer.h"
#include "format/table_header.h"

namespace millrace {
namespace {

using Sheet = Workbook::Sheet;
using Type = SheetCell::Type;

constexpr size_t kLongestSampleCell = 256;
constexpr size_t kLargestHeader = 1 << 20;  // Every checkpoint holds it.

std::string NamesOf(const std::vector<const Sheet*>& sheets) {
  constexpr size_t kMostShown = 12;
  std::string names;
  for (size_t i = 0; i < std::min(sheets.size(), kMostShown); ++i)
    names += (i > 0 ? ", " : "") + Quoted(sheets[i]->name);
  return sheets.size() > kMostShown ? names + " and more" : names;
}

const Sheet& NamedSheet(const Workbook& book, const std::string& name) {
  std::vector<const Sheet*> all;
  for (const Sheet& sheet : book.sheets()) {
    if (sheet.name == name) return sheet;
    all.push_back(&sheet);
  }
  for (const Sheet* sheet : all) {
    if (EqualsIgnoringCase(Trim(sheet->name), Trim(name))) return *sheet;
  }
  const int64_t number = ParseInteger(name).value_or(0);
  if (number >= 1 && number <= std::ssize(all)) return *all[number - 1];
  throw Error(Fault::kBadFile, fmt::format("it has no sheet {}", Quoted(name)),
              fmt::format("set sheet to one of {}, or to its number from 1", NamesOf(all)));
}

// The most values in one of its first rows, counting no further than 2.
size_t WidthOf(const Workbook& book, const Sheet& sheet) {
  SheetReader rows(book, sheet);
  size_t width = 0;
  for (size_t i = 0; i < kMostSampleRows && width < 2 && rows.Next(); ++i) width = std::max(width, rows.cells().size());
  return std::min<size_t>(width, 2);
}

// The first that is visible and has values, unless that looks like a page of notes before the table.
const Sheet& DefaultSheet(const Workbook& book, TableNotes& notes) {
  const bool all_hidden = std::ranges::all_of(book.sheets(), &Sheet::is_hidden);
  std::vector<const Sheet*> filled;
  size_t first_width = 0;
  for (const Sheet& sheet : book.sheets()) {
    if (book.sheets().size() == 1) break;
    const size_t width = sheet.is_hidden && !all_hidden ? 0 : WidthOf(book, sheet);
    if (width == 0) continue;
    filled.push_back(&sheet);
    if (filled.size() == 1) first_width = width;
    if (width > first_width) {
      throw Error(Fault::kBadFile,
                  fmt::format("the sheet {} has one column, and may be notes about the table in {}",
                              Quoted(filled[0]->name), Quoted(sheet.name)),
                  "set sheet to the one to read");
    }
  }
  if (filled.size() > 1) {
    notes.doubts.push_back(fmt::format("only the sheet {} is read, not {}; set sheet to choose",
                                       Quoted(filled[0]->name), NamesOf({filled.begin() + 1, filled.end()})));
  }
  return filled.empty() ? book.sheets().front() : *filled.front();
}

struct SheetRow {
  uint64_t number;
  std::vector<SheetCell> cells;
};

// The first rows with a number of `least` or more. Their text is cut short, and lives in `arena`.
std::vector<SheetRow> FirstRows(const Workbook& book, const Sheet& sheet, uint64_t least, Arena& arena) {
  std::vector<SheetRow> sample;
  for (SheetReader rows(book, sheet); sample.size() < kMostSampleRows && rows.Next(least);) {
    if (IsBlankRow(rows.cells())) continue;
    SheetRow& row = sample.emplace_back(SheetRow{rows.number(), {rows.cells().begin(), rows.cells().end()}});
    // To the search for the header, a formula with no result is a figure like any other.
    for (SheetCell& cell : row.cells) {
      cell.text = arena.Copy(cell.type == Type::kUnreadable ? "0" : cell.text.substr(0, kLongestSampleCell));
    }
  }
  return sample;
}

size_t LeftOf(std::span<const SheetRow> rows) {
  size_t left = SIZE_MAX;
  for (const SheetRow& row : rows) left = std::min<size_t>(left, row.cells.front().column);
  return left;
}

size_t RightOf(std::span<const SheetRow> rows) {
  size_t right = 0;
  for (const SheetRow& row : rows) right = std::max<size_t>(right, row.cells.back().column + 1);
  return right;
}

// The rows as they are seen from column `left` on, all equally wide. A gap between two counts as an empty row.
std::vector<SampleRow> SampleOf(std::span<const SheetRow> rows, size_t left, Arena& arena) {
  const size_t width = RightOf(rows) - left;
  std::vector<SampleRow> sample;
  uint64_t next_number = rows.front().number;
  for (const SheetRow& row : rows) {
    std::vector<std::string> texts(width);
    std::vector<SampleCell> cells(width);
    for (const SheetCell& cell : row.cells) {
      const size_t column = cell.column - left;
      texts[column] = cell.text;
      cells[column] = {.text = Trim(cell.text), .follows_space = column > 0 && cell.text.starts_with(' ')};
    }
    sample.emplace_back(arena.Copy(AsCsvLine(texts)), std::move(cells), row.number > next_number);
    next_number = row.number + 1;
  }
  return sample;
}

// A spreadsheet leaves each line in one cell if it opens CSV with the wrong delimiter.
void DoubtOneColumn(const SampleRow& top, TableNotes& notes) {
  if (top.width() != 1 || top.cells[0].text.find_first_of("\t,;|") == std::string_view::npos) return;
  notes.doubts.push_back(
      fmt::format("there is only one column, which starts with {}; if that is a line of CSV, read the CSV file instead",
                  Quoted(top.cells[0].text)));
}

// From column `left` to the last that has one.
std::vector<Value> NamesIn(const SheetReader& header, size_t left) {
  std::vector<Value> names;
  size_t size = 0;
  for (const SheetCell& cell : header.cells()) {
    if (cell.type == Type::kUnreadable || !IsUtf8(cell.text)) {
      throw Error(Fault::kBadFile,
                  fmt::format("cell {}{} of the header {}", ColumnLetters(cell.column), header.number(),
                              cell.type == Type::kUnreadable ? cell.text : "is not valid UTF-8"));
    }
    if (TrimSpaces(cell.text).empty()) continue;
    names.resize(cell.column - left, Value(""));
    names.emplace_back(std::string(cell.text));
    size += cell.text.size();
  }
  if (size > kLargestHeader) {
    throw Error(Fault::kBadFile, fmt::format("the header is larger than {}", FormatSize(kLargestHeader)),
                "set skip_lines or header");
  }
  return names;
}

}  // namespace

const Sheet& FindSheet(const Workbook& book, const std::string& name, TableNotes& notes) {
  return name.empty() ? DefaultSheet(book, notes) : NamedSheet(book, name);
}

SheetTable FindTable(const Workbook& book, const Sheet& sheet, const ReadOptions& options, TableNotes& notes) {
  Arena arena;
  const uint64_t least = options.skip_lines.value_or(0) + 1;
  const std::vector<SheetRow> rows = FirstRows(book, sheet, least, arena);
  if (rows.empty()) return {least};

  const std::vector<SampleRow> sample = SampleOf(rows, options.header ? LeftOf(rows) : 0, arena);
  const HeaderChoice choice = FindHeader(sample, false, options);
  AcceptHeader(sample, choice, notes);
  const SampleRows sampled_table = SampleRows(sample).subspan(choice.row);
  DoubtOneColumn(sampled_table.front(), notes);
  if (options.header) DoubtHeader(sampled_table, options, notes);
  const FoundMark mark = FindDecimalMark(sampled_table, false, options, notes);

  const std::span<const SheetRow> table = std::span(rows).subspan(choice.row);
  const size_t left = options.header ? LeftOf(table) : 0;
  std::vector<Value> names;
  if (SheetReader header(book, sheet); options.header && header.Next(table.front().number)) {
    names = NamesIn(header, left);
  }
  const size_t width = options.header ? names.size() : RightOf(table);
  Value saved = Value::Object({{"sheet", sheet.name},
                               {"left", left},
                               {"width", width},
                               {"header", Value::Array(std::move(names))},
                               {"delimiter", ","},  // Of its trailer.
                               {"decimal_comma", mark.is_comma}});
  if (mark.doubts_point) saved.Set("doubts_point", true);
  return {table.front().number + (options.header ? 1 : 0), std::move(saved)};
}

bool IsBlankRow(std::span<const SheetCell> cells) {
  return std::ranges::all_of(cells, [](const SheetCell& cell) { return TrimSpaces(cell.text).empty(); });
}

std::string AsCsvLine(std::span<const std::string> cells) {
  std::string line;
  AppendCsvRow(cells, {",", '"'}, line);
  line.pop_back();
  return line;
}

}  // namespace millrace
