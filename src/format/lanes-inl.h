// Vectors with a word for each of several rows; see row_groups.h. Included once for each instruction set, hence
// Highway's kind of guard.

#if defined(MILLRACE_FORMAT_LANES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MILLRACE_FORMAT_LANES_INL_H_
#undef MILLRACE_FORMAT_LANES_INL_H_
#else
#define MILLRACE_FORMAT_LANES_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

#include "data/cell.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr size_t kMostLanes = 4;

using Lanes = hn::CappedTag<uint64_t, kMostLanes>;
using Words = hn::Vec<Lanes>;
using LaneMask = hn::Mask<Lanes>;

HWY_INLINE Words Each(uint64_t value) { return hn::Set(Lanes(), value); }

// For words below 2^63. Before AVX-512, only a signed comparison is one instruction.
HWY_INLINE LaneMask IsBelow(Words a, Words b) {
  const hn::RebindToSigned<Lanes> as_signed;
  return hn::RebindMask(Lanes(), hn::Lt(hn::BitCast(as_signed, a), hn::BitCast(as_signed, b)));
}

HWY_INLINE uint64_t BitsOf(LaneMask mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(Lanes(), mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

// A cell is two words: its address, and its size below its kind.
static_assert(sizeof(Cell) == 16 && offsetof(Cell, size) == 8 && offsetof(Cell, kind) == 12);

HWY_INLINE Words WithKind(Words sizes, Kind kind) { return hn::Or(sizes, Each(static_cast<uint64_t>(kind) << 32)); }

HWY_INLINE void StoreCells(Words addresses, Words sizes_and_kinds, Cell* cells) {
  hn::StoreInterleaved2(addresses, sizes_and_kinds, Lanes(), reinterpret_cast<uint64_t*>(cells));
}

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
