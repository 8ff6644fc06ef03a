// Text is taken 64 bytes at a time and turned into masks with a bit for each byte, the first lowest. All reasoning
// about quotes is then arithmetic on words, the same for every instruction set.

#include "format/scan.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "format/scan.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "format/mask-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {
namespace {

// Follows the quotes from the start of a row, one stride after another.
class QuoteTracker {
 public:
  struct Masks {
    uint64_t inside;     // From an opening quote up to, but without, the closing one.
    uint64_t doubled;    // The second quote of a pair.
    uint64_t misplaced;  // A quote in the middle of a cell, or the byte after a closing quote if the cell goes on.
  };

  // `separators` are delimiters and line ends, in quotes or not.
  HWY_INLINE Masks Next(uint64_t quotes, uint64_t separators) {
    const uint64_t inside = PrefixXor(quotes) ^ still_inside_;
    const uint64_t opening = quotes & inside;
    const uint64_t closing = quotes & ~inside;
    const uint64_t after_separator = separators << 1 | ended_in_separator_;
    const uint64_t after_closing = closing << 1 | ended_in_closing_;
    still_inside_ = -(inside >> 63);
    ended_in_separator_ = separators >> 63;
    ended_in_closing_ = closing >> 63;
    return {inside, opening & after_closing,
            (opening & ~(after_separator | after_closing)) | (after_closing & ~(separators | quotes))};
  }

  // The same, for a stride before the first quote.
  HWY_INLINE void Pass(uint64_t separators) { ended_in_separator_ = separators >> 63; }

  bool is_inside() const { return still_inside_ != 0; }

 private:
  uint64_t still_inside_ = 0;  // All ones or none.
  uint64_t ended_in_separator_ = 1;
  uint64_t ended_in_closing_ = 0;
};

// Writes two offsets whether or not there are so many, because a branch on that would often be mispredicted.
HWY_INLINE size_t WriteOffsets(uint64_t bits, size_t base, uint32_t* out) {
  constexpr uint64_t kNonzero = uint64_t{1} << 63;
  const size_t count = hwy::PopCount(bits);
  for (size_t i = 0; i < 2; ++i, bits &= bits - 1) *out++ = static_cast<uint32_t>(base + Lowest(bits | kNonzero));
  for (; bits != 0; bits &= bits - 1) *out++ = static_cast<uint32_t>(base + Lowest(bits));
  return count;
}

HWY_INLINE void SetText(Cell& cell, const char* begin, const char* end) {
  cell = {begin, static_cast<uint32_t>(end - begin), Kind::kText};
}

}  // namespace

size_t CountLineEndsKernel(std::string_view text, bool follows_cr) {
  size_t count = 0;
  uint64_t ended_in_cr = follows_cr ? 1 : 0;
  for (size_t base = 0; base < text.size(); base += kStride) {
    const uint64_t cr = Find('\r', text.data() + base);
    const uint64_t lone_lf = Find('\n', text.data() + base) & ~(cr << 1 | ended_in_cr);
    ended_in_cr = cr >> 63;
    count += hwy::PopCount((cr | lone_lf) & FirstBits(text.size() - base));
  }
  return count;
}

size_t FindLineEndsKernel(std::string_view text, size_t wanted, uint32_t* out) {
  size_t count = 0;
  for (size_t base = 0; base < text.size() && count < wanted; base += kStride) {
    const char* at = text.data() + base;
    count += WriteOffsets((Find('\n', at) | Find('\r', at)) & FirstBits(text.size() - base), base, out + count);
  }
  return count;
}

size_t FindRowEndsKernel(std::string_view text, char delimiter, char quote, size_t wanted, uint32_t* out) {
  QuoteTracker tracker;
  size_t count = 0;
  for (size_t base = 0; base < text.size() && count < wanted; base += kStride) {
    const char* at = text.data() + base;
    const uint64_t line_ends = (Find('\n', at) | Find('\r', at)) & FirstBits(text.size() - base);
    const QuoteTracker::Masks quoting = tracker.Next(Find(quote, at), Find(delimiter, at) | line_ends);
    const uint64_t stop = quoting.misplaced | (line_ends & quoting.inside);
    if (HWY_UNLIKELY(stop != 0)) return count + WriteOffsets(line_ends & FirstBits(Lowest(stop)), base, out + count);
    count += WriteOffsets(line_ends, base, out + count);
  }
  return count;
}

void CutRowsKernel(const Block& block, std::span<const Row> rows, const CsvDialect& dialect,
                   std::span<Cell* const> columns, UncutRows& left) {
  const char* const text = block.text.data();
  const Block::Span* const records = block.records.data();
  const char delimiter = dialect.delimiter[0];
  const char quote = dialect.quote.value_or(0);
  const uint64_t heed_quotes = dialect.quote ? ~uint64_t{0} : 0;
  const size_t width = columns.size();

  for (const Row row : rows) {
    const char* const end = text + records[row].end;
    const char* cell = text + records[row].begin;
    QuoteTracker tracker;
    uint64_t any_quotes = 0;
    uint64_t any_doubled = 0;
    bool regular = true;
    size_t column = 0;
    for (const char* at = cell; at < end; at += kStride) {
      const uint64_t in_row = FirstBits(end - at);
      const uint64_t quotes = Find(quote, at) & in_row & heed_quotes;
      uint64_t delimiters = Find(delimiter, at) & in_row;
      any_quotes |= quotes;
      if (any_quotes == 0) {
        tracker.Pass(delimiters);
      } else {
        const QuoteTracker::Masks quoting = tracker.Next(quotes, delimiters);
        delimiters &= ~quoting.inside;
        any_doubled |= quoting.doubled;
        regular = (quoting.misplaced & in_row) == 0;
      }
      regular = regular && column + hwy::PopCount(delimiters) < width;
      if (HWY_UNLIKELY(!regular)) break;
      for (; delimiters != 0; delimiters &= delimiters - 1) {
        const char* const cell_end = at + Lowest(delimiters);
        SetText(columns[column++][row], cell, cell_end);
        cell = cell_end + 1;
      }
    }
    if (HWY_UNLIKELY(!regular || column + 1 != width || tracker.is_inside())) {
      left.irregular.push_back(row);
      continue;
    }
    SetText(columns[column][row], cell, end);
    if (any_quotes == 0) continue;
    for (Cell* cells : columns) {
      Cell& made = cells[row];
      const uint32_t enclosed = static_cast<uint32_t>(made.size > 0) & static_cast<uint32_t>(*made.data == quote);
      made.data += enclosed;
      made.size -= 2 * enclosed;
    }
    if (any_doubled != 0) left.escaped.push_back(row);
  }
}

char* CopyPlainCellsKernel(std::span<const Cell* const> columns, Row row, char delimiter, char* out) {
  static_assert(kShortCell == kStride);
  for (const Cell* cells : columns) {
    const Cell cell = cells[row];
    const size_t size = cell.is_null() ? 0 : cell.size;
    const uint64_t special =
        Find(delimiter, cell.data) | Find('"', cell.data) | Find('\n', cell.data) | Find('\r', cell.data);
    if (HWY_UNLIKELY(size > kShortCell || cell.kind == Kind::kBytes || (special & FirstBits(size)) != 0))
      return nullptr;
    std::memcpy(out, cell.data, kShortCell);
    out += size;
    *out++ = delimiter;
  }
  return out;
}

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace {

HWY_EXPORT(CountLineEndsKernel);
HWY_EXPORT(FindLineEndsKernel);
HWY_EXPORT(FindRowEndsKernel);
HWY_EXPORT(CutRowsKernel);
HWY_EXPORT(CopyPlainCellsKernel);

namespace {

bool SuitsKernels(const CsvDialect& dialect) {
  return dialect.delimiter.size() == 1 && !dialect.padded && !dialect.framed;
}

}  // namespace

size_t CountLineEnds(std::string_view text, bool follows_cr) {
  return HWY_DYNAMIC_DISPATCH(CountLineEndsKernel)(text, follows_cr);
}

std::span<const uint32_t> LineEndFinder::InText(std::string_view text, size_t wanted) {
  return {ends_, HWY_DYNAMIC_DISPATCH(FindLineEndsKernel)(text, std::min(wanted, kMost), ends_)};
}

std::span<const uint32_t> LineEndFinder::InCsv(std::string_view text, const CsvDialect& dialect, size_t wanted) {
  if (dialect.escape) {
    constexpr size_t kWindow = 8 << 10;  // The search starts over after each row that the plain parser takes.
    text = text.substr(0, kWindow);
    text = text.substr(0, text.find(*dialect.escape));
  }
  if (!dialect.quote) return InText(text, wanted);
  if (!SuitsKernels(dialect)) return {};
  return {ends_, HWY_DYNAMIC_DISPATCH(FindRowEndsKernel)(text, dialect.delimiter[0], *dialect.quote,
                                                         std::min(wanted, kMost), ends_)};
}

void CutRows(const Block& block, std::span<const Row> rows, const CsvDialect& dialect, std::span<Cell* const> columns,
             UncutRows& left) {
  left.escaped.clear();
  left.irregular.clear();
  const bool has_escapes = dialect.escape && block.text.view().find(*dialect.escape) != std::string_view::npos;
  if (SuitsKernels(dialect) && !has_escapes) {
    HWY_DYNAMIC_DISPATCH(CutRowsKernel)(block, rows, dialect, columns, left);
  } else {
    left.irregular.assign(rows.begin(), rows.end());
  }
}

char* CopyPlainCells(std::span<const Cell* const> columns, Row row, char delimiter, char* out) {
  return HWY_DYNAMIC_DISPATCH(CopyPlainCellsKernel)(columns, row, delimiter, out);
}

}  // namespace millrace
#endif
