// Text is taken 64 bytes at a time and turned into masks with a bit for each byte, the first lowest. All reasoning
// about quotes is then arithmetic on words, the same for every instruction set.

#include "format/scan.h"

#include <algorithm>
#include <numeric>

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

  // A stride without quotes may be left out unless the tracker is busy. It must then be told how the last one ended.
  bool is_busy() const { return (still_inside_ | ended_in_closing_) != 0; }
  void Follow(bool separator) { ended_in_separator_ = separator ? 1 : 0; }

  bool is_inside() const { return still_inside_ != 0; }

 private:
  uint64_t still_inside_ = 0;  // All ones or none.
  uint64_t ended_in_separator_ = 1;
  uint64_t ended_in_closing_ = 0;
};

// Writes two offsets whether or not there are so many, because a branch on that would often be mispredicted.
HWY_INLINE size_t WriteOffsets(uint64_t bits, size_t base, uint32_t* out) {
  constexpr uint64_t kTop = uint64_t{1} << 63;  // With std::countr_zero, GCC brings that branch back.
  const size_t count = hwy::PopCount(bits);
  for (size_t i = 0; i < 2; ++i, bits &= bits - 1) *out++ = static_cast<uint32_t>(base + Lowest(bits | kTop));
  for (; bits != 0; bits &= bits - 1) *out++ = static_cast<uint32_t>(base + Lowest(bits));
  return count;
}

// Sets the cells of one row from left to right.
class RowCutter {
 public:
  RowCutter(const char* begin, std::span<Cell* const> columns, Row row)
      : cell_(begin), column_(columns.data()), last_(&columns.back()), row_(row) {}

  // Both return false if the row has the wrong count of cells.
  HWY_INLINE bool CutAt(uint64_t delimiters, const char* stride) {
    if (HWY_UNLIKELY(hwy::PopCount(delimiters) > static_cast<size_t>(last_ - column_))) return false;
    for (; delimiters != 0; delimiters &= delimiters - 1) EndCell(stride + Lowest(delimiters));
    return true;
  }

  HWY_INLINE bool Finish(const char* end) {
    if (HWY_UNLIKELY(column_ != last_)) return false;
    EndCell(end);
    return true;
  }

 private:
  HWY_INLINE void EndCell(const char* end) {
    (*column_++)[row_] = {cell_, static_cast<uint32_t>(end - cell_), Kind::kText};
    cell_ = end + 1;
  }

  const char* cell_;
  Cell* const* column_;
  Cell* const* const last_;
  const size_t row_;
};

// Most rows have no quote, and need no more than this.
HWY_INLINE bool CutUnquoted(const char* at, const char* end, char delimiter, std::span<Cell* const> columns, Row row) {
  RowCutter cutter(at, columns, row);
  for (; at + kStride <= end; at += kStride) {
    if (!cutter.CutAt(Find(delimiter, at), at)) return false;
  }
  return cutter.CutAt(Find(delimiter, at) & ((uint64_t{1} << (end - at)) - 1), at) && cutter.Finish(end);
}

HWY_NOINLINE void CutQuoted(const char* at, const char* end, const CsvDialect& dialect, std::span<Cell* const> columns,
                            Row row, UncutRows& left) {
  const char delimiter = dialect.delimiter[0];
  const char quote = *dialect.quote;
  RowCutter cutter(at, columns, row);
  QuoteTracker tracker;
  uint64_t doubled = 0;
  for (; at < end; at += kStride) {
    const uint64_t in_row = FirstBits(end - at);
    const uint64_t delimiters = Find(delimiter, at) & in_row;
    const QuoteTracker::Masks quoting = tracker.Next(Find(quote, at) & in_row, delimiters);
    doubled |= quoting.doubled;
    if ((quoting.misplaced & in_row) != 0 || !cutter.CutAt(delimiters & ~quoting.inside, at)) break;
  }
  if (at < end || tracker.is_inside() || !cutter.Finish(end)) return left.irregular.push_back(row);
  for (Cell* cells : columns) {
    Cell& made = cells[row];
    const uint32_t enclosed = static_cast<uint32_t>(made.size > 0) & static_cast<uint32_t>(*made.data == quote);
    made.data += enclosed;
    made.size -= 2 * enclosed;
  }
  if (doubled != 0) left.escaped.push_back(row);
}

}  // namespace

// A CR counts unless an LF follows it. Most stretches have none, and are spared that second look.
size_t CountLineEndsKernel(std::string_view text, bool follows_cr) {
  const hn::CappedTag<uint8_t, kStride> tag;
  const auto is = [&](char byte, size_t at) HWY_ATTR {
    return hn::Eq(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(text.data() + at)), hn::Set(tag, byte));
  };
  size_t count = 0;
  size_t at = 0;
  while (at + hn::Lanes(tag) < text.size()) {
    const size_t start = at;
    const size_t end = std::min(text.size() - hn::Lanes(tag), at + UINT8_MAX * hn::Lanes(tag));  // No lane overflows.
    auto counts = hn::Zero(tag);
    auto has_cr = hn::FirstN(tag, 0);
#pragma GCC unroll 4
    for (; at < end; at += hn::Lanes(tag)) {
      counts = hn::Sub(counts, hn::VecFromMask(tag, is('\n', at)));
      has_cr = hn::Or(has_cr, is('\r', at));
    }
    for (size_t again = hn::AllFalse(tag, has_cr) ? end : start; again < end; again += hn::Lanes(tag)) {
      counts = hn::Sub(counts, hn::VecFromMask(tag, hn::AndNot(is('\n', again + 1), is('\r', again))));
    }
    uint8_t lanes[kStride] = {};
    hn::StoreU(counts, tag, lanes);
    count = std::accumulate(lanes, lanes + hn::Lanes(tag), count);
  }
  for (; at < text.size(); ++at) {
    count += text[at] == '\n' || (text[at] == '\r' && !text.substr(at + 1).starts_with('\n')) ? 1 : 0;
  }
  return count - (follows_cr && text.starts_with('\n') ? 1 : 0);
}

size_t FindLineEndsKernel(std::string_view text, size_t wanted, uint32_t* out) {
  size_t count = 0;
  for (size_t base = 0; base < text.size() && count < wanted; base += kStride) {
    const char* at = text.data() + base;
    count += WriteOffsets(FindEither('\n', '\r', at) & FirstBits(text.size() - base), base, out + count);
  }
  return count;
}

size_t FindRowEndsKernel(std::string_view text, char delimiter, char quote, size_t wanted, uint32_t* out) {
  QuoteTracker tracker;
  size_t count = 0;
  for (size_t base = 0; base < text.size() && count < wanted; base += kStride) {
    const char* at = text.data() + base;
    const uint64_t line_ends = FindEither('\n', '\r', at);
    if (const uint64_t quotes = Find(quote, at); quotes != 0 || tracker.is_busy()) {
      tracker.Follow(base == 0 || at[-1] == delimiter || at[-1] == '\n' || at[-1] == '\r');
      const QuoteTracker::Masks quoting = tracker.Next(quotes, Find(delimiter, at) | line_ends);
      if (const uint64_t stop = quoting.misplaced | (line_ends & quoting.inside); HWY_UNLIKELY(stop != 0)) {
        count += WriteOffsets(line_ends & FirstBits(Lowest(stop)), base, out + count);
        break;
      }
    }
    count += WriteOffsets(line_ends, base, out + count);
  }
  while (count > 0 && out[count - 1] >= text.size()) --count;
  return count;
}

void CutRowsKernel(const Block& block, std::span<const Row> rows, const CsvDialect& dialect,
                   std::span<Cell* const> columns, UncutRows& left) {
  const std::string_view text = block.text.view();
  const Block::Span* const records = block.records.data();
  const char delimiter = dialect.delimiter[0];
  size_t next_quote = dialect.quote ? text.find(*dialect.quote) : text.npos;
  for (const Row row : rows) {
    const auto [begin, end] = records[row];
    if (HWY_UNLIKELY(next_quote < end)) {
      CutQuoted(text.data() + begin, text.data() + end, dialect, columns, row, left);
      next_quote = text.find(*dialect.quote, end);
    } else if (HWY_UNLIKELY(!CutUnquoted(text.data() + begin, text.data() + end, delimiter, columns, row))) {
      left.irregular.push_back(row);
    }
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
