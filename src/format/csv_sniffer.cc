// Each likely delimiter gives one reading of the sample: rows, one of which is the header. The reading in which most
// rows are as wide as their header wins.

#include "format/csv_sniffer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/utf8.h"
#include "format/charset.h"
#include "format/csv_layout.h"
#include "format/lines.h"
#include "format/table_header.h"

namespace millrace {
namespace {

constexpr std::string_view kDelimiters = "\t,;|";

// `cells` point into the text of their row.
std::vector<SampleCell> SampleCellsOf(const std::vector<RawCell>& cells) {
  std::vector<SampleCell> sampled;
  sampled.reserve(cells.size());
  for (const RawCell& cell : cells) {
    const bool follows_space = !sampled.empty() && *(cell.text.data() - (cell.quoted ? 2 : 1)) == ' ';
    sampled.push_back({cell.text, cell.quoted, follows_space});
  }
  return sampled;
}

std::vector<SampleRow> ReadRows(std::string_view text, size_t from, bool is_whole_file, const CsvDialect& dialect) {
  std::vector<SampleRow> rows;
  std::vector<RawCell> cells;
  bool follows_empty_row = false;
  while (from < text.size() && rows.size() < kMostSampleRows) {
    size_t end = FindLineEnd(text, from);
    const std::string_view line = text.substr(from, end - from);
    const bool is_empty = IsEmptyRow(line, dialect.delimiter);
    if (!is_empty) {
      const RowScan scan = ScanRow(text.substr(from), dialect, kMostColumns + 1, cells);
      const bool cut_off = !is_whole_file && from + scan.end == text.size();
      if (cut_off && !rows.empty()) break;
      if (scan.stop == RowScan::Stop::kRowEnd || scan.stop == RowScan::Stop::kTooManyCells || cut_off) {
        end = FindLineEnd(text, from + scan.end);
      } else {
        cells.clear();
      }
      rows.emplace_back(line, SampleCellsOf(cells), follows_empty_row);
    }
    follows_empty_row = is_empty;
    from = NextLine(text, end);
  }
  return rows;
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

  SampleRows table() const { return SampleRows(rows).subspan(header.row); }

  // Greater is better. A title counts against a reading as a ragged row does.
  auto rank() const {
    const auto agreeing = static_cast<ptrdiff_t>(CountOfWidth(table(), width));
    return std::tuple(width > 1, !header.doubtful, 2 * agreeing - std::ssize(rows));
  }
};

class Sniffer {
 public:
  Sniffer(std::string_view sample, bool is_whole_file, const ReadOptions& options, TableNotes& notes)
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

    const SampleRows table = reading.table();
    AcceptHeader(reading.rows, reading.header, notes_);
    const auto is_fence = [](const SampleRow& row) { return row.line.starts_with(kCodeFence); };
    if (findings.dialect.rule.empty() &&
        std::ranges::any_of(SampleRows(reading.rows).first(reading.header.row), is_fence)) {
      findings.dialect.rule = kCodeFence;
    }
    findings.start = table[0].line.data() - sample_.data();
    findings.width = options_.header ? WidthBelowHeader(table) : reading.width;
    if (!drawn && IsPadded(table, reading.delimiter)) {
      findings.dialect.padded = true;
      notes_.found.emplace_back("each delimiter is followed by a space, so cells are trimmed");
    }
    if (!drawn && reading.width == 1 && table[0].width() == 1) DoubtOneColumn(reading, !given.empty());
    if (options_.header) {
      RefuseSingleQuotes(table[0]);
      DoubtHeader(table, options_, notes_);
    }
    // Spreadsheets save with semicolons where the comma is taken for fractions.
    findings.mark = FindDecimalMark(table, reading.delimiter == ";", options_, notes_);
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
    std::erase_if(reading.rows, [&](const SampleRow& row) { return IsDrawn(row.line, dialect); });
    if (!reading.rows.empty()) reading.width = reading.rows[0].width();
    return reading;
  }

  // Takes the row of dashes below the header out of the reading, and returns its line.
  std::string TakeUnderline(Reading& reading) {
    const SampleRows table = reading.table();
    if (table.size() < 2 || !Underlines(table[1], table[0])) return "";
    const std::string_view line = Trim(table[1].line);
    notes_.found.emplace_back("skipped the dashes below the header");
    reading.rows.erase(reading.rows.begin() + static_cast<ptrdiff_t>(reading.header.row) + 1);
    return std::string(line);
  }

  Reading Read(const std::string& delimiter) const {
    Reading reading{delimiter,
                    ReadRows(sample_, from_, is_whole_file_, {delimiter, options_.quote, true, options_.escape})};
    if (reading.rows.empty()) return reading;
    reading.header = FindHeader(reading.rows, delimiter != ",", options_);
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
    const std::string run(ShortestRun(best.table()[0].line, sign));
    if (run.size() < 2 || run.find(options_.quote.value_or('"')) != std::string::npos) return std::nullopt;
    Reading longer = Read(run);
    if (longer.width < 2 || longer.table()[0].filled < 2 || longer.rank() < best.rank()) return std::nullopt;
    const auto holds_sign = [&](const SampleCell& cell) {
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

  // Only the header, or only the rows, may end in a delimiter.
  static size_t WidthBelowHeader(SampleRows table) {
    const SampleRow& header = table[0];
    const SampleRows rows = table.subspan(1);
    const size_t width = UsualWidth(rows, 1);
    const size_t agreeing = CountOfWidth(rows, width);
    if (width < header.extent || CountOfWidth(rows, header.width()) > 0 || agreeing * 2 <= rows.size()) return 0;
    if (width < header.width()) return width;
    const auto fits = [&](const SampleRow& row) { return row.width() != width || row.extent <= header.width(); };
    return agreeing > 1 && width <= kMostColumns && std::ranges::all_of(rows, fits) ? width : 0;
  }

  // Whether a space follows the delimiter before each value. A writer may leave it out before a quote.
  static bool IsPadded(SampleRows table, std::string_view delimiter) {
    if (delimiter.ends_with(' ') || table.size() < 2) return false;
    bool any = false;
    for (const SampleRow& row : table) {
      for (size_t i = 1; i < row.width(); ++i) {
        const SampleCell& cell = row.cells[i];
        if (!cell.follows_space && !cell.quoted && !cell.text.empty()) return false;
        any = any || (cell.follows_space && &row == &table.front());
      }
    }
    return any;
  }

  void RefuseSingleQuotes(const SampleRow& header) const {
    const auto in_apostrophes = [](const SampleCell& cell) {
      return !cell.quoted && cell.text.size() > 2 && cell.text.starts_with('\'') && cell.text.ends_with('\'');
    };
    if (options_.quote != '"' || header.width() == 0 || !std::ranges::all_of(header.cells, in_apostrophes)) return;
    throw Error(Fault::kBadFile, "the names in the header are in single quotes",
                "set quote to \"'\", or to none if they are part of the names");
  }

  std::string_view LineAt(size_t begin) const { return sample_.substr(begin, FindLineEnd(sample_, begin) - begin); }
  size_t LineAfter(size_t begin) const { return NextLine(sample_, FindLineEnd(sample_, begin)); }

  const std::string_view sample_;
  const bool is_whole_file_;
  const ReadOptions& options_;
  TableNotes& notes_;
  size_t from_ = 0;
};

}  // namespace

CsvFindings SniffCsv(std::string_view sample, bool is_whole_file, const ReadOptions& options, TableNotes& notes) {
  return Sniffer(sample, is_whole_file, options, notes).Sniff();
}

bool IsRowOfTotals(std::string_view row, const CsvDialect& dialect) {
  std::vector<RawCell> cells;
  ScanRow(row, dialect, kMostColumns, cells);
  std::erase_if(cells, [](const RawCell& cell) { return Trim(cell.text).empty(); });
  if (cells.size() < 2 || !std::ranges::all_of(std::span(cells).subspan(1), IsFigure, &RawCell::text)) return false;
  std::string word = FoldName(cells[0].text);
  if (word.ends_with(':')) word.pop_back();
  constexpr std::string_view kWords[] = {"total", "totals", "grandtotal", "sum", "summe", "gesamt", "totale", "totaal"};
  return std::ranges::find(kWords, word) != std::end(kWords);
}

void WarnIfRowOfTotals(std::string_view file, std::string_view last_row, const CsvDialect& dialect) {
  if (!IsRowOfTotals(last_row, dialect)) return;
  LogWarning("{}: the last row, {}, is read as a record; set skip_last_lines: 1 if it holds totals", file,
             Quoted(last_row));
}

}  // namespace millrace
