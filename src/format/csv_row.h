#pragma once

// The plain CSV parser, which defines what a row is. The vector loops only get to the same answer sooner.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

inline constexpr size_t kMostColumns = 16384;
inline constexpr std::string_view kCodeFence = "```";

struct CsvDialect {
  std::string delimiter;
  std::optional<char> quote;
  bool padded = false;  // Spaces around a cell are no part of it.
  std::optional<char> escape;
  bool framed = false;  // A row starts and ends with a delimiter, as in Markdown.
  std::string rule;     // The line of dashes below the header, or the fence around the table.
};

struct RawCell {
  std::string_view text;  // Without the enclosing quotes, and still with its escapes.
  bool quoted = false;    // If so, each quote in the text is doubled.
};

struct RowScan {
  enum class Stop {
    kRowEnd,          // A line end outside quotes, or the end of the text.
    kOpenQuote,       // The end of the text, inside quotes.
    kTextAfterQuote,  // A closing quote is followed by neither a delimiter nor a line end.
    kTooManyCells,
  };

  Stop stop;
  size_t end;  // Where it stopped.
};

// Reads the row at the start of `text` into `cells`, stopping rather than start more than `most_cells`.
//
// A quote is special only as the first character of a cell. It then encloses delimiters, line breaks and doubled
// quotes, and blanks after the closing quote are dropped. In quotes or not, the byte after an escape is never special.
RowScan ScanRow(std::string_view text, const CsvDialect& dialect, size_t most_cells, std::vector<RawCell>& cells);

// Copies the text of a cell and returns the size. In quotes, a pair of them becomes one. An escape is dropped before
// a quote, a delimiter, a line end or itself; \n, \r and \t are what they are in C; any other escape is text.
size_t Unescape(RawCell cell, const CsvDialect& dialect, char* out);

// Whether a line only draws the table of a dialect that has a rule: it is that, a fence, or a border such as +---+.
bool IsDrawn(std::string_view line, const CsvDialect& dialect);

// Whether a line holds nothing but blanks and delimiters, as a spreadsheet saves an empty row.
bool IsEmptyRow(std::string_view line, std::string_view delimiter);

}  // namespace millrace
