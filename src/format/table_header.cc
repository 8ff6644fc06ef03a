#include "format/table_header.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "format/csv_layout.h"

namespace millrace {
namespace {

bool IsComment(const SampleRow& row) {
  return row.line.starts_with('#') || row.line.starts_with("//") || row.line.starts_with(kCodeFence);
}

bool HasFigures(const SampleRow& row) { return std::ranges::any_of(row.cells, IsFigure, &SampleCell::text); }

// Whether most of a column below the first row is figures.
bool HeadsFigures(SampleRows rows, size_t column) {
  size_t figures = 0;
  size_t others = 0;
  for (const SampleRow& row : rows.subspan(1)) {
    if (row.width() != rows[0].width() || row.cells[column].text.empty()) continue;
    ++(IsFigure(row.cells[column].text) ? figures : others);
  }
  return figures > 4 * others;
}

// Whether the first row is all words, and one of them stands above a column of figures.
bool HeadsFigures(SampleRows rows) {
  const SampleRow& top = rows.front();
  if (HasFigures(top)) return false;
  for (size_t column = 0; column < top.width(); ++column) {
    if (!top.cells[column].text.empty() && HeadsFigures(rows, column)) return true;
  }
  return false;
}

// A later row that reads more like the header than the first does, or else 0. It is all words, and it has figures
// below it in a column that has none above it. A row of units looks the same, as does one whose figures are all "n/a".
size_t FindSecondHeader(SampleRows rows) {
  constexpr size_t kMostTitleRows = 16;
  for (size_t i = 1; i < std::min(rows.size(), kMostTitleRows); ++i) {
    const SampleRow& row = rows[i];
    if (row.width() != rows[0].width() || row.filled < std::max<size_t>(row.width(), 2) || HasFigures(row)) continue;
    for (size_t column = 0; column < row.width(); ++column) {
      const auto has_figure = [&](const SampleRow& other) {
        return column < other.width() && IsFigure(other.cells[column].text);
      };
      const SampleRows below = rows.subspan(i + 1);
      if (!below.empty() && has_figure(below[0]) && std::ranges::none_of(rows.first(i), has_figure) &&
          HeadsFigures(rows.subspan(i), column)) {
        return i;
      }
    }
  }
  return 0;
}

// Whether the first row has only words, and only above figures: ",,kg,EUR".
bool StartsWithUnits(SampleRows rows) {
  if (rows.size() < 2 || rows[0].filled == 0 || HasFigures(rows[0])) return false;
  for (size_t column = 0; column < rows[0].width(); ++column) {
    if (!rows[0].cells[column].text.empty() && !HeadsFigures(rows, column)) return false;
  }
  return true;
}

bool HasTypedNames(const SampleRow& row, const std::vector<TypeRule>& types) {
  bool any = false;
  for (const TypeRule& rule : types) {
    if (rule.index || ParseInteger(rule.column)) continue;
    if (ColumnOf(rule, row) >= row.width()) return false;
    any = true;
  }
  return any;
}

// Whether it has most of them: some may have gone missing.
bool HasExpectedNames(const SampleRow& row, const std::vector<std::string>& names) {
  if (names.empty()) return false;
  std::set<std::string> keys;
  for (const SampleCell& cell : row.cells) keys.insert(FoldName(cell.text));
  const auto is_there = [&](const std::string& name) { return keys.contains(FoldName(name)); };
  return 2 * std::ranges::count_if(names, is_there) > std::ssize(names);
}

// Whether the flow itself shows it to be the header.
bool HasKnownNames(const SampleRow& row, const ReadOptions& options) {
  return HasTypedNames(row, options.types) || HasExpectedNames(row, options.expected.names);
}

// Whether the row below the header has a value that must convert, so that words there cannot pass unseen.
bool StartsWithTypedValue(SampleRows table, const ReadOptions& options) {
  return std::ranges::any_of(options.types, [&](const TypeRule& rule) {
    const size_t column = ColumnOf(rule, table[0]);
    if (rule.type == ColumnType::kString || column >= table[1].width()) return false;
    const std::string_view text = table[1].cells[column].text;
    return !text.empty() && std::ranges::count(options.nulls, text) == 0;
  });
}

// Whether a phrase stands alone above a row of names. One word could be the header of a list.
bool IsCaptioned(SampleRows above, SampleRows table) {
  const auto is_phrase = [](const SampleRow& row) {
    return row.filled == 1 && row.cells[0].text.find(' ') != std::string_view::npos;
  };
  const auto is_name = [](const SampleCell& cell) {
    return !IsFigure(cell.text) && cell.text.find('@') == std::string_view::npos;
  };
  const SampleRow& header = table[0];
  return is_phrase(above[0]) && std::ranges::all_of(above, [](const SampleRow& row) { return row.filled == 1; }) &&
         table.size() > 1 && header.filled == header.extent && !IsProse(header) &&
         std::ranges::all_of(header.cells, is_name);
}

// For a title that is as wide as the table, such as "Sales, May" or "Account:,4711" above two columns.
HeaderChoice FindHeaderBelowWideTitle(SampleRows rows) {
  const size_t second = FindSecondHeader(rows);
  if (second == 0) return {};
  const bool is_apart = rows[second].follows_empty_row && !rows[second + 1].follows_empty_row;
  const bool is_prose =
      rows[0].cells[0].text.ends_with(':') || (rows[0].cells[1].follows_space && !rows[second].cells[1].follows_space);
  return is_apart || is_prose ? HeaderChoice{second, is_apart != is_prose} : HeaderChoice{};
}

}  // namespace

HeaderChoice FindHeader(SampleRows rows, bool is_cut_unusually, const ReadOptions& options) {
  if (!options.header || options.skip_lines) return {};
  // The second half of the sample is the likelier to be all table.
  size_t width = UsualWidth(rows.subspan(rows.size() / 2), 2);
  if (width == 0) width = UsualWidth(rows, 2);
  if (width == 0) return {};
  size_t full = 0;
  for (const SampleRow& row : rows) full = std::max(full, row.width() == width ? row.filled : 0);

  for (size_t i = 0; i < rows.size(); ++i) {
    if (HasKnownNames(rows[i], options)) return {i};
    if (rows[i].width() == width && rows[i].filled == full && !IsComment(rows[i])) break;
  }

  const auto is_above_table = [&](size_t i) {
    const SampleRow& row = rows[i];
    if (row.width() != width) return IsComment(row) || row.filled < full;
    const SampleRows uncommented(std::ranges::find_if_not(rows.subspan(i), IsComment), rows.end());
    if (IsComment(row) && !uncommented.empty() && HeadsFigures(uncommented)) return true;
    const bool lacks_only_first_name = row.filled == width - 1 && row.extent == width;
    return row.filled * 2 <= full && !lacks_only_first_name;
  };
  size_t first = 0;
  while (first < rows.size() && is_above_table(first)) ++first;
  if (first == 0) return FindHeaderBelowWideTitle(rows);
  if (first == rows.size()) return {};
  const SampleRows above = rows.first(first);
  const SampleRows table = rows.subspan(first);
  if (CountOfWidth(table, width) * 2 <= table.size()) return {};

  if (std::ranges::all_of(above, IsComment) || HeadsFigures(table)) return {first};
  if (table[0].follows_empty_row && (!HasFigures(table[0]) || above[0].filled == 1)) return {first};
  if (IsCaptioned(above, table)) return {.row = first, .by_wording = true};
  // Left as the header, a narrow first row gets the other rows rejected, which is loud enough. These two would not.
  const bool is_padded_title = above[0].width() == width;
  const bool hides_delimiter = above[0].width() == 1 && is_cut_unusually && table.size() > first;
  return is_padded_title || hides_delimiter ? HeaderChoice{first, true} : HeaderChoice{};
}

void AcceptHeader(SampleRows rows, HeaderChoice choice, TableNotes& notes) {
  if (choice.row == 0) return;
  const std::string title = Quoted(rows[0].line);
  if (choice.doubtful) {
    throw Error(Fault::kBadFile, fmt::format("{} could be the header, or a title above it", title),
                "set skip_lines to the count of lines above the header, 0 if there are none");
  }
  const size_t more = choice.row - 1;
  (choice.by_wording ? notes.doubts : notes.found)
      .push_back(fmt::format("skipped {}{} above the header; set skip_lines if that is wrong", title,
                             more > 0 ? fmt::format(" and {} more", more) : ""));
}

void DoubtHeader(SampleRows table, const ReadOptions& options, TableNotes& notes) {
  const SampleRow& header = table[0];
  const bool is_known = HasKnownNames(header, options);
  if (const size_t second = is_known || options.skip_lines ? 0 : FindSecondHeader(table); second > 0) {
    notes.doubts.push_back(fmt::format("{} has no figures, unlike the rows below; set skip_lines if it is the header",
                                       Quoted(table[second].line)));
  } else if (StartsWithUnits(table.subspan(1)) && !StartsWithTypedValue(table, options)) {
    notes.doubts.push_back(fmt::format(
        "{} is read as a record; if it holds units, give those columns types or filter it out", Quoted(table[1].line)));
  }
  const auto figure = std::ranges::find_if(header.cells, IsFigure, &SampleCell::text);
  if (is_known || figure == header.cells.end()) return;
  notes.doubts.push_back(fmt::format("a column is named {}; if the first row is data, set header: false (--no-header)",
                                     Quoted(figure->text)));
}

bool IsProse(const SampleRow& row) {
  return row.width() > 1 && std::ranges::all_of(std::span(row.cells).subspan(1), &SampleCell::follows_space);
}

}  // namespace millrace
