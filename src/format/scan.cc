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

// Writes two offsets whether or not there are so many, because a branch on that would often be mispredicted.
HWY_INLINE size_t WriteOffsets(uint64_t bits, size_t base, uint32_t* out) {
  constexpr uint64_t kTop = uint64_t{1} << 63;  // With std::countr_zero, GCC brings that branch back.
  const size_t count = hwy::PopCount(bits);
  for (size_t i = 0; i < 2; ++i, bits &= bits - 1) *out++ = static_cast<uint32_t>(base + Lowest(bits | kTop));
  for (; bits != 0; bits &= bits - 1) *out++ = static_cast<uint32_t>(base + Lowest(bits));
  return count;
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
HWY_EXPORT(CopyPlainCellsKernel);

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

char* CopyPlainCells(std::span<const Cell* const> columns, Row row, char delimiter, char* out) {
  return HWY_DYNAMIC_DISPATCH(CopyPlainCellsKernel)(columns, row, delimiter, out);
}

}  // namespace millrace
#endif
