// Short rows are cut side by side, in the lanes of a vector, and long ones one by one. Both ways give up at a quote,
// and leave that row to CutAnyRow.

#include "format/csv_cutter.h"

#include <algorithm>
#include <array>
#include <bit>

#include "format/row_groups.h"
#include "format/scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "format/csv_cutter.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "format/lanes-inl.h"
#include "format/mask-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {
namespace {

HWY_INLINE Words CountOnes(Words words) {
#if HWY_TARGET == HWY_SCALAR
  return Each(std::popcount(hn::GetLane(words)));
#else
  return hn::SumsOf8(hn::PopulationCount(hn::BitCast(hn::Repartition<uint8_t, Lanes>(), words)));
#endif
}

// Steps through the delimiters in the first two strides of several rows, a row in each lane.
class DelimiterWalk {
 public:
  HWY_INLINE DelimiterWalk(Words begins, Words first, Words second) : stride_(begins), bits_(first), second_(second) {}

  // The addresses of the next ones. In a lane that has none left, it lies past both strides.
  HWY_INLINE Words Next() {
    const auto is_used_up = hn::Eq(bits_, Each(0));
    bits_ = hn::IfThenElse(is_used_up, second_, bits_);
    stride_ = hn::Add(stride_, hn::IfThenElseZero(is_used_up, Each(kStride)));
    const Words less_one = hn::Sub(bits_, Each(1));
    const Words below_lowest = hn::AndNot(bits_, less_one);
    bits_ = hn::And(bits_, less_one);
    return hn::Add(stride_, CountOnes(below_lowest));
  }

 private:
  Words stride_;
  Words bits_;
  Words second_;
};

HWY_INLINE void StoreTextCells(Words begins, Words ends, Cell* cells) {
  StoreCells(begins, WithKind(hn::Sub(ends, begins), Kind::kText), cells);
}

// Cuts a group of rows that follow one another, with no branch on what they hold. Returns a bit for each row whose
// cells came out wrong or may have: it is longer than two strides, has a quote in or near it, or has another count of
// cells.
HWY_INLINE uint64_t CutShortRows(const Block& block, Row first_row, char delimiter, char quote,
                                 std::span<Cell* const> columns) {
  const char* const text = block.text.data();
  const Block::Span* const rows = &block.records[first_row];
  std::array<uint64_t, kGroup> firsts;
  std::array<uint64_t, kGroup> seconds;
  uint64_t failed = 0;
  for (size_t i = kGroup; i-- > 0;) {
    const char* const first = text + rows[i].begin;
    const char* const second = text + std::min<uint32_t>(rows[i].begin + kStride, rows[i].end);  // Within the padding.
    failed = 2 * failed + static_cast<uint64_t>(IsInEither(quote, first, second));
    firsts[i] = Find(delimiter, first);
    seconds[i] = Find(delimiter, second);
  }

  const Lanes lanes;
  for (size_t i = 0; i < kGroup; i += hn::Lanes(lanes)) {
    const Words spans = hn::LoadU(lanes, reinterpret_cast<const uint64_t*>(rows + i));
    const Words begins = hn::Add(Each(reinterpret_cast<uint64_t>(text)), hn::And(spans, Each(UINT32_MAX)));
    const Words ends = hn::Add(Each(reinterpret_cast<uint64_t>(text)), hn::ShiftRight<32>(spans));
    DelimiterWalk delimiters(begins, hn::LoadU(lanes, &firsts[i]), hn::LoadU(lanes, &seconds[i]));
    Words cells = begins;
    for (Cell* column : columns.first(columns.size() - 1)) {
      const Words found = delimiters.Next();
      StoreTextCells(cells, found, column + first_row + i);
      cells = hn::Add(found, Each(1));
    }
    StoreTextCells(cells, ends, columns.back() + first_row + i);

    const LaneMask is_long = IsBelow(Each(2 * kStride), hn::Sub(ends, begins));
    const LaneMask has_fewer = IsBelow(ends, cells);
    const LaneMask has_more = IsBelow(delimiters.Next(), ends);
    failed |= BitsOf(hn::Or(is_long, hn::Or(has_fewer, has_more))) << i;
  }
  return failed;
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

HWY_INLINE bool CutUnquoted(const char* at, const char* end, char delimiter, char quote, std::span<Cell* const> columns,
                            Row row) {
  RowCutter cutter(at, columns, row);
  for (; at + kStride <= end; at += kStride) {
    if (Find(quote, at) != 0 || !cutter.CutAt(Find(delimiter, at), at)) return false;
  }
  const uint64_t in_row = (uint64_t{1} << (end - at)) - 1;
  return (Find(quote, at) & in_row) == 0 && cutter.CutAt(Find(delimiter, at) & in_row, at) && cutter.Finish(end);
}

HWY_NOINLINE void CutAnyRow(const char* at, const char* end, const CsvDialect& dialect, std::span<Cell* const> columns,
                            Row row, UncutRows& left) {
  const char delimiter = dialect.delimiter[0];
  const char quote = dialect.quote.value_or(0);
  const uint64_t heed_quotes = dialect.quote ? ~uint64_t{0} : 0;
  RowCutter cutter(at, columns, row);
  QuoteTracker tracker;
  uint64_t doubled = 0;
  for (; at < end; at += kStride) {
    const uint64_t in_row = FirstBits(end - at);
    const uint64_t delimiters = Find(delimiter, at) & in_row;
    const QuoteTracker::Masks quoting = tracker.Next(Find(quote, at) & in_row & heed_quotes, delimiters);
    doubled |= quoting.doubled;
    if ((quoting.misplaced & in_row) != 0 || !cutter.CutAt(delimiters & ~quoting.inside, at)) break;
  }
  if (at < end || tracker.is_inside() || !cutter.Finish(end)) return left.irregular.push_back(row);
  if (!dialect.quote) return;
  for (Cell* cells : columns) {
    Cell& made = cells[row];
    const uint32_t enclosed = static_cast<uint32_t>(made.size > 0) & static_cast<uint32_t>(*made.data == quote);
    made.data += enclosed;
    made.size -= 2 * enclosed;
  }
  if (doubled != 0) left.escaped.push_back(row);
}

}  // namespace

void CutRowsKernel(const Block& block, std::span<const Row> rows, const CsvDialect& dialect,
                   std::span<Cell* const> columns, UncutRows& left) {
  const char delimiter = dialect.delimiter[0];
  const char quote = dialect.quote.value_or('"');
  const bool are_short = block.text.size() <= 2 * kStride * block.records.size();
  Row tried_until = 0;  // A row that lanes have left most likely has a quote.
  const auto cut_group = [&](Row first) HWY_ATTR {
    if (!are_short) return ~uint64_t{0};
    tried_until = first + kGroup;
    return CutShortRows(block, first, delimiter, quote, columns);
  };
  const auto cut_row = [&](Row row) HWY_ATTR {
    const char* const begin = block.text.data() + block.records[row].begin;
    const char* const end = block.text.data() + block.records[row].end;
    if (row >= tried_until && CutUnquoted(begin, end, delimiter, quote, columns, row)) return;
    CutAnyRow(begin, end, dialect, columns, row, left);
  };
  InGroups(rows, cut_group, cut_row);
}

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace {

HWY_EXPORT(CutRowsKernel);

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

}  // namespace millrace
#endif
