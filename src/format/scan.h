#pragma once

// The vector loops that find line ends, and copy cells. All text here must be padded.
//
// For CSV they assume that a quote opens a cell, closes it or is doubled inside it. A row that breaks this is left to
// ScanRow, which defines the right answer for every row.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "data/batch.h"
#include "format/csv_row.h"

namespace millrace {

// LF, CRLF and CR count as one each.
size_t CountLineEnds(std::string_view text, bool follows_cr);

// The offsets of CR and LF bytes from the start of a text: the first few hundred, or fewer if fewer are `wanted`.
// A result lasts until the next call.
class LineEndFinder {
 public:
  std::span<const uint32_t> InText(std::string_view text, size_t wanted);

  // Those that end rows, up to the first row that has a line break in quotes or needs ScanRow.
  std::span<const uint32_t> InCsv(std::string_view text, const CsvDialect& dialect, size_t wanted);

 private:
  static constexpr size_t kMost = 512;
  uint32_t ends_[kMost + 64];  // The last 64 bytes that are looked at may all be line ends.
};

inline bool SuitsKernels(const CsvDialect& dialect) {
  return dialect.delimiter.size() == 1 && !dialect.padded && !dialect.framed;
}

// Copies the cells of a row, each followed by the delimiter, and returns the end. Null if one needs quotes, holds bytes
// or is longer than kShortCell.
inline constexpr size_t kShortCell = 64;
char* CopyPlainCells(std::span<const Cell* const> columns, Row row, char delimiter, char* out);

}  // namespace millrace
