#include "format/table_sample.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "format/csv_layout.h"

namespace millrace {

SampleRow::SampleRow(std::string_view first_line, std::vector<SampleCell> row_cells, bool is_after_empty_row)
    : line(first_line), cells(std::move(row_cells)), follows_empty_row(is_after_empty_row) {
  for (size_t i = 0; i < width(); ++i) {
    if (cells[i].text.empty()) continue;
    ++filled;
    extent = i + 1;
  }
}

size_t UsualWidth(SampleRows rows, size_t least_filled) {
  std::map<size_t, size_t> counts;
  size_t usual = 0;
  for (const SampleRow& row : rows) {
    if (row.filled >= least_filled && ++counts[row.width()] > counts[usual]) usual = row.width();
  }
  return usual;
}

size_t CountOfWidth(SampleRows rows, size_t width) { return std::ranges::count(rows, width, &SampleRow::width); }

bool IsFigure(std::string_view cell) {
  return cell.find_first_of("0123456789") != std::string_view::npos &&
         cell.find_first_not_of("0123456789+-.,:/ TZ") == std::string_view::npos;
}

size_t ColumnOf(const TypeRule& rule, const SampleRow& header) {
  if (rule.index) return *rule.index;
  const auto is_alike = [key = FoldName(rule.column)](const SampleCell& cell) { return FoldName(cell.text) == key; };
  const size_t named = std::ranges::find_if(header.cells, is_alike) - header.cells.begin();
  return named < header.width() ? named : ParseInteger(rule.column).value_or(-1);
}

Spelling FoundMark::SpellingWith(const ReadOptions& options) const {
  Spelling spelling = SpellingOf(options);
  if (spelling.is_mark_stated) return spelling;
  if (is_comma) spelling.decimal_mark = ',';
  spelling.doubts_point = doubts_point;
  return spelling;
}

FoundMark FindDecimalMark(SampleRows table, bool comma_is_likely, const ReadOptions& options, TableNotes& notes) {
  if (options.decimal_mark) return {};
  std::set<char> marks;
  for (const TypeRule& rule : options.types) {
    if (rule.type != ColumnType::kNumber) continue;
    const size_t column = ColumnOf(rule, table[0]);
    for (const SampleRow& row : table.subspan(options.header ? 1 : 0)) {
      if (column >= row.width() || row.width() < table[0].extent) continue;
      if (const std::optional<char> mark = DecimalMarkOf(row.cells[column].text)) marks.insert(*mark);
    }
  }
  const bool is_comma = marks == std::set{','};
  if (is_comma) notes.found.emplace_back("numbers have a decimal comma");
  return {is_comma, marks.size() == 2 || (marks.empty() && comma_is_likely)};
}

}  // namespace millrace
