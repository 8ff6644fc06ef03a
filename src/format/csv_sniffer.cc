// Each likely delimiter gives one reading of the sample: rows, one of which is the header. The reading in which most
// rows are as wide as their header wins.

#include "format/csv_sniffer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "format/charset.h"
#include "format/csv_layout.h"
#include "format/lines.h"

namespace millrace {
namespace {

constexpr std::string_view kDelimiters = "\t,;|";
constexpr size_t kMostRows = 64;

struct SampleRow {
  size_t begin = 0;
  std::vector<RawCell> cells;  // None if its quotes are damaged.
  size_t filled = 0;           // Cells that are not blank.
  size_t extent = 0;           // Up to the last of those.
  bool is_comment = false;
  bool follows_empty_row = false;

  size_t width() const { return cells.size(); }
};

using Rows = std::span<const SampleRow>;

std::vector<SampleRow> ReadRows(std::string_view text, size_t from, bool is_whole_file, const CsvDialect& dialect) {
  std::vector<SampleRow> rows;
  bool follows_empty_row = false;
  while (from < text.size() && rows.size() < kMostRows) {
    size_t end = FindLineEnd(text, from);
    const std::string_view line = text.substr(from, end - from);
    const bool is_empty = IsEmptyRow(line, dialect.delimiter);
    if (!is_empty) {
      SampleRow row{.begin = from,
                    .is_comment = line.starts_with('#') || line.starts_with("//") || line.starts_with(kCodeFence),
                    .follows_empty_row = follows_empty_row};
      const RowScan scan = ScanRow(text.substr(from), dialect, kMostColumns + 1, row.cells);
      const bool cut_off = !is_whole_file && from + scan.end == text.size();
      if (cut_off && !rows.empty()) break;
      if (scan.stop == RowScan::Stop::kRowEnd || scan.stop == RowScan::Stop::kTooManyCells || cut_off) {
        end = FindLineEnd(text, from + scan.end);
      } else {
        row.cells.clear();
      }
      for (size_t i = 0; i < row.width(); ++i) {
        if (row.cells[i].text.empty()) continue;
        ++row.filled;
        row.extent = i + 1;
      }
      rows.push_back(std::move(row));
    }
    follows_empty_row = is_empty;
    from = NextLine(text, end);
  }
  return rows;
}

// The width of most rows that have `least_filled` values or more. Of equals, the first to get there.
size_t UsualWidth(Rows rows, size_t least_filled) {
  std::map<size_t, size_t> counts;
  size_t usual = 0;
  for (const SampleRow& row : rows) {
    if (row.filled >= least_filled && ++counts[row.width()] > counts[usual]) usual = row.width();
  }
  return usual;
}

size_t CountOfWidth(Rows rows, size_t width) { return std::ranges::count(rows, width, &SampleRow::width); }

// Not for the first cell of a row.
bool FollowsSpace(const RawCell& cell) { return *(cell.text.data() - (cell.quoted ? 2 : 1)) == ' '; }

// A number, a date or a time.
bool IsFigure(const RawCell& cell) {
  return cell.text.find_first_of("0123456789") != std::string_view::npos &&
         cell.text.find_first_not_of("0123456789+-.,:/ TZ") == std::string_view::npos;
}

bool HasFigures(const SampleRow& row) { return std::ranges::any_of(row.cells, IsFigure); }

// Whether most of a column below the first row is figures.
bool HeadsFigures(Rows rows, size_t column) {
  size_t figures = 0;
  size_t others = 0;
  for (const SampleRow& row : rows.subspan(1)) {
    if (row.width() != rows[0].width() || row.cells[column].text.empty()) continue;
    ++(IsFigure(row.cells[column]) ? figures : others);
  }
  return figures > 4 * others;
}

// Whether the first row is all words, and one of them stands above a column of figures.
bool HeadsFigures(Rows rows) {
  const SampleRow& top = rows.front();
  if (HasFigures(top)) return false;
  for (size_t column = 0; column < top.width(); ++column) {
    if (!top.cells[column].text.empty() && HeadsFigures(rows, column)) return true;
  }
  return false;
}

// A later row that reads more like the header than the first does, or else 0. It is all words, and it has figures
// below it in a column that has none above it. A row of units looks the same, as does one whose figures are all "n/a".
size_t FindSecondHeader(Rows rows) {
  constexpr size_t kMostTitleRows = 16;
  for (size_t i = 1; i < std::min(rows.size(), kMostTitleRows); ++i) {
    const SampleRow& row = rows[i];
    if (row.width() != rows[0].width() || row.filled < std::max<size_t>(row.width(), 2) || HasFigures(row)) continue;
    for (size_t column = 0; column < row.width(); ++column) {
      const auto has_figure = [&](const SampleRow& other) {
        return column < other.width() && IsFigure(other.cells[column]);
      };
      const Rows below = rows.subspan(i + 1);
      if (!below.empty() && has_figure(below[0]) && std::ranges::none_of(rows.first(i), has_figure) &&
          HeadsFigures(rows.subspan(i), column)) {
        return i;
      }
    }
  }
  return 0;
}

// Whether the first row has only words, and only above figures: ",,kg,EUR".
bool StartsWithUnits(Rows rows) {
  if (rows.size() < 2 || rows[0].filled == 0 || HasFigures(rows[0])) return false;
  for (size_t column = 0; column < rows[0].width(); ++column) {
    if (!rows[0].cells[column].text.empty() && !HeadsFigures(rows, column)) return false;
  }
  return true;
}

// Past the end of the row if there is none.
size_t ColumnOf(const TypeRule& rule, const SampleRow& header) {
  if (rule.index) return *rule.index;
  const auto is_alike = [key = FoldName(rule.column)](const RawCell& cell) { return FoldName(cell.text) == key; };
  const size_t named = std::ranges::find_if(header.cells, is_alike) - header.cells.begin();
  return named < header.width() ? named : ParseInteger(rule.column).value_or(-1);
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
  for (const RawCell& cell : row.cells) keys.insert(FoldName(cell.text));
  const auto is_there = [&](const std::string& name) { return keys.contains(FoldName(name)); };
  return 2 * std::ranges::count_if(names, is_there) > std::ssize(names);
}

struct HeaderChoice {
  size_t row = 0;
  bool doubtful = false;    // The rows above it may as well be the header and data.
  bool by_wording = false;  // Only that shows the rows above it to be a title.
};

// As in "Elm, Ada", where a comma is likelier to be text than a delimiter.
bool IsProse(const SampleRow& row) {
  return row.width() > 1 && std::all_of(row.cells.begin() + 1, row.cells.end(), FollowsSpace);
}

// Whether a phrase stands alone above a row of names. One word could be the header of a list.
bool IsCaptioned(Rows above, Rows table) {
  const auto is_phrase = [](const SampleRow& row) {
    return row.filled == 1 && row.cells[0].text.find(' ') != std::string_view::npos;
  };
  const auto is_name = [](const RawCell& cell) {
    return !IsFigure(cell) && cell.text.find('@') == std::string_view::npos;
  };
  const SampleRow& header = table[0];
  return is_phrase(above[0]) && std::ranges::all_of(above, [](const SampleRow& row) { return row.filled == 1; }) &&
         table.size() > 1 && header.filled == header.extent && !IsProse(header) &&
         std::ranges::all_of(header.cells, is_name);
}

// For a title that is as wide as the table, such as "Sales, May" or "Account:,4711" above two columns.
HeaderChoice FindHeaderBelowWideTitle(Rows rows) {
  const size_t second = FindSecondHeader(rows);
  if (second == 0) return {};
  const bool is_apart = rows[second].follows_empty_row && !rows[second + 1].follows_empty_row;
  const bool is_prose =
      rows[0].cells[0].text.ends_with(':') || (FollowsSpace(rows[0].cells[1]) && !FollowsSpace(rows[second].cells[1]));
  return is_apart || is_prose ? HeaderChoice{second, is_apart != is_prose} : HeaderChoice{};
}

// A title is skipped only if it is plainly less than a row of the table, and something else shows where that starts.
HeaderChoice FindHeader(Rows rows, std::string_view delimiter, const ReadOptions& options) {
  const auto is_comment = [](const SampleRow& row) { return row.is_comment; };
  // The second half of the sample is the likelier to be all table.
  size_t width = UsualWidth(rows.subspan(rows.size() / 2), 2);
  if (width == 0) width = UsualWidth(rows, 2);
  if (width == 0) return {};
  size_t full = 0;
  for (const SampleRow& row : rows) full = std::max(full, row.width() == width ? row.filled : 0);

  for (size_t i = 0; i < rows.size(); ++i) {
    if (HasTypedNames(rows[i], options.types) || HasExpectedNames(rows[i], options.expected.names)) return {i};
    if (rows[i].width() == width && rows[i].filled == full && !rows[i].is_comment) break;
  }

  const auto is_above_table = [&](size_t i) {
    const SampleRow& row = rows[i];
    if (row.width() != width) return row.is_comment || row.filled < full;
    const Rows uncommented(std::ranges::find_if_not(rows.subspan(i), is_comment), rows.end());
    if (row.is_comment && !uncommented.empty() && HeadsFigures(uncommented)) return true;
    const bool lacks_only_first_name = row.filled == width - 1 && row.extent == width;
    return row.filled * 2 <= full && !lacks_only_first_name;
  };
  size_t first = 0;
  while (first < rows.size() && is_above_table(first)) ++first;
  if (first == 0) return FindHeaderBelowWideTitle(rows);
  if (first == rows.size()) return {};
  const Rows above = rows.first(first);
  const Rows table = rows.subspan(first);
  if (CountOfWidth(table, width) * 2 <= table.size()) return {};

  if (std::ranges::all_of(above, is_comment) || HeadsFigures(table)) return {first};
  if (table[0].follows_empty_row && (!HasFigures(table[0]) || above[0].filled == 1)) return {first};
  if (IsCaptioned(above, table)) return {.row = first, .by_wording = true};
  // Left as the header, a narrow first row gets the other rows rejected, which is loud enough. These two would not.
  const bool is_padded_title = above[0].width() == width;
  const bool hides_delimiter = above[0].width() == 1 && delimiter != "," && table.size() > first;
  return is_padded_title || hides_delimiter ? HeaderChoice{first, true} : HeaderChoice{};
}

// A line such as |---|:-:| or +----+----+, but not a row of dashes for values.
bool IsRule(std::string_view line) {
  if (line.find_first_not_of("-=:+| \t") != std::string_view::npos) return false;
  const auto holds = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  return holds("--") || holds("==") || holds(":-") || holds("-:") || (line.starts_with('|') && holds("-"));
}

// Whether each name is underlined with dashes, as database shells do.
bool Underlines(const SampleRow& row, const SampleRow& header) {
  if (row.width() != header.width() || row.width() < 2) return false;
  bool any_long = false;
  for (size_t i = 0; i < row.width(); ++i) {
    const std::string_view text = row.cells[i].text;
    if (row.cells[i].quoted || text.find_first_not_of('-') != std::string_view::npos) return false;
    if (text.size() < std::min<size_t>(header.cells[i].text.size(), 3)) return false;
    any_long = any_long || text.size() >= 3;
  }
  return any_long;
}

// The shortest run of signs around `sign` in a line, such as "||" or "~|~".
std::string_view ShortestRun(std::string_view line, char sign) {
  constexpr std::string_view kSigns = "|;~^:#*@!";
  std::string_view shortest;
  for (size_t at = line.find(sign); at != std::string_view::npos;) {
    const size_t begin = line.find_last_not_of(kSigns, at) + 1;
    const size_t end = std::min(line.find_first_not_of(kSigns, at), line.size());
    if (shortest.empty() || end - begin < shortest.size()) shortest = line.substr(begin, end - begin);
    at = line.find(sign, end);
  }
  return shortest;
}

// The sample as one delimiter cuts it.
struct Reading {
  std::string delimiter;
  std::vector<SampleRow> rows;
  HeaderChoice header;
  size_t width = 0;

  Rows table() const { return Rows(rows).subspan(header.row); }

  // Greater is better. A title counts against a reading as a ragged row does.
  auto rank() const {
    const auto agreeing = static_cast<ptrdiff_t>(CountOfWidth(table(), width));
    return std::tuple(width > 1, !header.doubtful, 2 * agreeing - std::ssize(rows));
  }
};

class Sniffer {
 public:
  Sniffer(std::string_view sample, bool is_whole_file, const ReadOptions& options, CsvNotes& notes)
      : sample_(sample), is_whole_file_(is_whole_file), options_(options), notes_(notes) {}

  CsvFindings Sniff() {
    if (sample_.starts_with(kByteOrderMark)) from_ = kByteOrderMark.size();  // A second one, from saving twice.
    const std::string stated = TakeSepLine();
    const std::string& given = options_.delimiter.empty() ? stated : options_.delimiter;
    std::optional<CsvDialect> drawn = given.empty() || given == "|" ? TakeDrawnTable() : std::nullopt;
    Reading reading = drawn ? ReadDrawn(*drawn) : given.empty() ? FindDelimiter() : Read(given);
    const CsvDialect plain{.delimiter = reading.delimiter, .quote = options_.quote, .escape = options_.escape};
    CsvFindings findings{.dialect = drawn.value_or(plain), .start = from_};
    if (reading.rows.empty()) return findings;
    if (!drawn && options_.header) findings.dialect.rule = TakeUnderline(reading);

    const Rows table = reading.table();
    if (reading.header.row > 0) SkipTitle(reading);
    const auto is_fence = [&](const SampleRow& row) { return LineAt(row.begin).starts_with(kCodeFence); };
    if (findings.dialect.rule.empty() && std::ranges::any_of(Rows(reading.rows).first(reading.header.row), is_fence)) {
      findings.dialect.rule = kCodeFence;
    }
    findings.start = table[0].begin;
    findings.width = options_.header ? WidthBelowHeader(table) : reading.width;
    if (!drawn && IsPadded(table, reading.delimiter)) {
      findings.dialect.padded = true;
      notes_.found.emplace_back("each delimiter is followed by a space, so cells are trimmed");
    }
    if (!drawn && reading.width == 1 && table[0].width() == 1) DoubtOneColumn(reading, !given.empty());
    if (options_.header) CheckNames(table);
    if (!options_.decimal_mark) FindDecimalMark(table, findings);
    return findings;
  }

 private:
  // Excel's first line, "sep=;". Excel itself saves it in quotes, or filled up to the width of the table.
  std::string TakeSepLine() {
    std::string_view line = LineAt(from_);
    if (line.starts_with('"')) line.remove_prefix(1);
    if (line.size() < 5 || !EqualsIgnoringCase(line.substr(0, 4), "sep=")) return "";
    const char delimiter = line[4];
    if (delimiter == options_.quote || (delimiter & 0x80) != 0) return "";
    if (line.find_first_not_of(std::string{delimiter, '"', ' '}, 5) != std::string_view::npos) return "";
    notes_.found.push_back("skipped Excel's line " + Quoted(LineAt(from_)));
    from_ = LineAfter(from_);
    return {delimiter};
  }

  // A table as Markdown and database shells draw it: the first line of bars has a rule below it. Moves to that line.
  std::optional<CsvDialect> TakeDrawnTable() {
    constexpr size_t kMostLinesAbove = 16;
    std::string_view title;
    size_t at = from_;
    for (size_t count = 0;; ++count, at = LineAfter(at)) {
      const std::string_view line = Trim(LineAt(at));
      if (at == sample_.size() || count == kMostLinesAbove) return std::nullopt;
      if (IsRule(line)) continue;
      if (line.find('|') != std::string_view::npos) break;
      if (title.empty()) title = line;
    }
    const std::string_view header = Trim(LineAt(at));
    const std::string_view rule = Trim(LineAt(LineAfter(at)));
    const bool is_in_cell = std::ranges::count(sample_.substr(0, LineAfter(at)), options_.quote) % 2 == 1;
    if (!IsRule(rule) || is_in_cell || (options_.skip_lines && !title.empty())) return std::nullopt;

    from_ = at;
    notes_.found.emplace_back("the table is drawn with bars, as in Markdown");
    if (!title.empty()) notes_.found.push_back(fmt::format("skipped what is above it, from {} on", Quoted(title)));
    const bool has_quotes =
        options_.quote && Trim(header.substr(header.starts_with('|') ? 1 : 0)).starts_with(*options_.quote);
    return CsvDialect{.delimiter = "|",
                      .quote = has_quotes ? options_.quote : std::nullopt,
                      .padded = true,
                      .escape = options_.escape,
                      .framed = header.starts_with('|'),
                      .rule = std::string(rule)};
  }

  Reading ReadDrawn(const CsvDialect& dialect) const {
    Reading reading{dialect.delimiter, ReadRows(sample_, from_, is_whole_file_, dialect)};
    std::erase_if(reading.rows, [&](const SampleRow& row) { return IsDrawn(LineAt(row.begin), dialect); });
    if (!reading.rows.empty()) reading.width = reading.rows[0].width();
    return reading;
  }

  // Takes the row of dashes below the header out of the reading, and returns its line.
  std::string TakeUnderline(Reading& reading) {
    const Rows table = reading.table();
    if (table.size() < 2 || !Underlines(table[1], table[0])) return "";
    const std::string_view line = Trim(LineAt(table[1].begin));
    notes_.found.emplace_back("skipped the dashes below the header");
    reading.rows.erase(reading.rows.begin() + static_cast<ptrdiff_t>(reading.header.row) + 1);
    return std::string(line);
  }

  Reading Read(const std::string& delimiter) const {
    Reading reading{delimiter,
                    ReadRows(sample_, from_, is_whole_file_, {delimiter, options_.quote, true, options_.escape})};
    if (reading.rows.empty()) return reading;
    if (options_.header && !options_.skip_lines) reading.header = FindHeader(reading.rows, delimiter, options_);
    reading.width = options_.header ? reading.table()[0].width() : UsualWidth(reading.rows, 1);
    if (!options_.header && options_.pad_short_rows) {
      reading.width = std::ranges::max_element(reading.rows, {}, &SampleRow::width)->width();
    }
    return reading;
  }

  Reading FindDelimiter() {
    Reading best = Read(",");
    std::string rival;
    for (const char delimiter : kDelimiters) {
      if (delimiter == ',' || delimiter == options_.quote || sample_.find(delimiter) == std::string_view::npos)
        continue;
      Reading reading = Read({delimiter});
      if (reading.width < 2 || reading.rank() < best.rank()) continue;
      if (reading.rank() == best.rank()) {
        // Tabs are seldom text, and neither is most of the punctuation in a header.
        const bool is_narrower = options_.header && reading.width < best.width && !IsProse(best.table()[0]);
        if (best.delimiter == "\t" || (delimiter != '\t' && is_narrower)) continue;
        if (delimiter != '\t' && (!options_.header || reading.width <= best.width)) {
          rival = reading.delimiter;
          continue;
        }
      }
      best = std::move(reading);
      rival.clear();
    }
    if (std::optional<Reading> longer = rival.empty() ? ReadWithLongerDelimiter(best) : std::nullopt) {
      // Only names tell "1||3" from a row with an empty cell.
      const bool is_doubled = longer->delimiter.find_first_not_of(best.delimiter) == std::string::npos;
      if (is_doubled && !options_.header) {
        rival = longer->delimiter;
      } else {
        best = std::move(*longer);
      }
    }
    if (!rival.empty()) {
      throw Error(Fault::kBadFile,
                  fmt::format("both {} and {} could be the delimiter", Quoted(best.delimiter), Quoted(rival)),
                  "set delimiter");
    }
    if (best.delimiter != ",") notes_.found.push_back("the delimiter is " + Quoted(best.delimiter));
    return best;
  }

  // If the header has its delimiter only as part of a longer one, which fits the rows no worse.
  std::optional<Reading> ReadWithLongerDelimiter(const Reading& best) const {
    const bool is_unsplit = best.width < 2;  // As quotes leave it if the delimiter goes on beside them.
    if (best.rows.empty() || (!is_unsplit && best.delimiter != "|" && best.delimiter != ";")) return std::nullopt;
    const char sign = is_unsplit ? '|' : best.delimiter[0];
    const std::string run(ShortestRun(LineAt(best.table()[0].begin), sign));
    if (run.size() < 2 || run.find(options_.quote.value_or('"')) != std::string::npos) return std::nullopt;
    Reading longer = Read(run);
    if (longer.width < 2 || longer.table()[0].filled < 2 || longer.rank() < best.rank()) return std::nullopt;
    const auto holds_sign = [&](const RawCell& cell) {
      return !cell.quoted && cell.text.find(sign) != std::string_view::npos;
    };
    if (std::ranges::any_of(longer.table()[0].cells, holds_sign)) return std::nullopt;
    return longer;
  }

  // One column is what any table comes to with the wrong delimiter.
  void DoubtOneColumn(const Reading& reading, bool is_given) {
    const std::string_view top = reading.table()[0].cells[0].text;
    const bool holds_delimiter = std::ranges::any_of(top, [](unsigned char c) {
      return c < ' ' || kDelimiters.find(static_cast<char>(c)) != std::string_view::npos;
    });
    if (is_given && !holds_delimiter) return;
    const bool is_word = std::ranges::all_of(top, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    (is_word ? notes_.found : notes_.doubts)
        .push_back(fmt::format("there is only one column, which starts with {}; set delimiter if not", Quoted(top)));
  }

  void SkipTitle(const Reading& reading) {
    const std::string title = Quoted(LineAt(reading.rows[0].begin));
    if (reading.header.doubtful) {
      throw Error(Fault::kBadFile, fmt::format("{} could be the header, or a title above it", title),
                  "set skip_lines to the count of lines above the header, 0 if there are none");
    }
    const size_t more = reading.header.row - 1;
    (reading.header.by_wording ? notes_.doubts : notes_.found)
        .push_back(fmt::format("skipped {}{} above the header; set skip_lines if that is wrong", title,
                               more > 0 ? fmt::format(" and {} more", more) : ""));
  }

  // Only the header, or only the rows, may end in a delimiter.
  static size_t WidthBelowHeader(Rows table) {
    const SampleRow& header = table[0];
    const Rows rows = table.subspan(1);
    const size_t width = UsualWidth(rows, 1);
    const size_t agreeing = CountOfWidth(rows, width);
    if (width < header.extent || CountOfWidth(rows, header.width()) > 0 || agreeing * 2 <= rows.size()) return 0;
    if (width < header.width()) return width;
    const auto fits = [&](const SampleRow& row) { return row.width() != width || row.extent <= header.width(); };
    return agreeing > 1 && width <= kMostColumns && std::ranges::all_of(rows, fits) ? width : 0;
  }

  // Whether a space follows the delimiter before each value. A writer may leave it out before a quote.
  static bool IsPadded(Rows table, std::string_view delimiter) {
    if (delimiter.ends_with(' ') || table.size() < 2) return false;
    bool any = false;
    for (const SampleRow& row : table) {
      for (size_t i = 1; i < row.width(); ++i) {
        const RawCell& cell = row.cells[i];
        const bool spaced = FollowsSpace(cell);
        if (!spaced && !cell.quoted && !cell.text.empty()) return false;
        any = any || (spaced && &row == &table.front());
      }
    }
    return any;
  }

  void CheckNames(Rows table) {
    const SampleRow& header = table[0];
    const auto in_apostrophes = [](const RawCell& cell) {
      return !cell.quoted && cell.text.size() > 2 && cell.text.starts_with('\'') && cell.text.ends_with('\'');
    };
    if (options_.quote == '"' && header.width() > 0 && std::ranges::all_of(header.cells, in_apostrophes)) {
      throw Error(Fault::kBadFile, "the names in the header are in single quotes",
                  "set quote to \"'\", or to none if they are part of the names");
    }
    if (const size_t second = FindSecondHeader(table); second > 0 && !options_.skip_lines) {
      notes_.doubts.push_back(
          fmt::format("{} has no figures, unlike the rows below; set skip_lines if it is the header",
                      Quoted(LineAt(table[second].begin))));
    } else if (StartsWithUnits(table.subspan(1))) {
      notes_.doubts.push_back(
          fmt::format("{} is read as a record; if it holds units, give those columns types or filter it out",
                      Quoted(LineAt(table[1].begin))));
    }
    const auto figure = std::ranges::find_if(header.cells, IsFigure);
    if (figure == header.cells.end()) return;
    notes_.doubts.push_back(fmt::format(
        "a column is named {}; if the first row is data, set header: false (--no-header)", Quoted(figure->text)));
  }

  // Goes by the numbers that can be read in only one way. Other columns may hold anything.
  void FindDecimalMark(Rows table, CsvFindings& findings) {
    std::set<char> marks;
    for (const TypeRule& rule : options_.types) {
      if (rule.type != ColumnType::kNumber) continue;
      const size_t column = ColumnOf(rule, table[0]);
      for (const SampleRow& row : table.subspan(options_.header ? 1 : 0)) {
        if (column >= row.width() || row.width() < table[0].extent) continue;
        if (const std::optional<char> mark = DecimalMarkOf(row.cells[column].text)) marks.insert(*mark);
      }
    }
    findings.decimal_comma = marks == std::set{','};
    if (findings.decimal_comma) notes_.found.emplace_back("numbers have a decimal comma");
    // Spreadsheets save with semicolons where the comma is taken for fractions.
    findings.doubts_point = marks.size() == 2 || (marks.empty() && findings.dialect.delimiter == ";");
  }

  std::string_view LineAt(size_t begin) const { return sample_.substr(begin, FindLineEnd(sample_, begin) - begin); }
  size_t LineAfter(size_t begin) const { return NextLine(sample_, FindLineEnd(sample_, begin)); }

  const std::string_view sample_;
  const bool is_whole_file_;
  const ReadOptions& options_;
  CsvNotes& notes_;
  size_t from_ = 0;
};

}  // namespace

CsvFindings SniffCsv(std::string_view sample, bool is_whole_file, const ReadOptions& options, CsvNotes& notes) {
  return Sniffer(sample, is_whole_file, options, notes).Sniff();
}

bool IsRowOfTotals(std::string_view row, const CsvDialect& dialect) {
  std::vector<RawCell> cells;
  ScanRow(row, dialect, kMostColumns, cells);
  std::erase_if(cells, [](const RawCell& cell) { return Trim(cell.text).empty(); });
  if (cells.size() < 2 || !std::all_of(cells.begin() + 1, cells.end(), IsFigure)) return false;
  std::string word = FoldName(cells[0].text);
  if (word.ends_with(':')) word.pop_back();
  constexpr std::string_view kWords[] = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "totale", "totaal"};
  return std::ranges::find(kWords, word) != std::end(kWords);
}

}  // namespace millrace
