#include "format/short_cells.h"

#include "data/json_scan.h"
#include "format/row_groups.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "format/short_cells.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "format/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {
namespace {

// A cell in each lane, with the first eight bytes of its text.
struct LoadedCells {
  HWY_INLINE explicit LoadedCells(const Cell* cells) {
    hn::LoadInterleaved2(Lanes(), reinterpret_cast<const uint64_t*>(cells), addresses, sizes_and_kinds);
    sizes = hn::And(sizes_and_kinds, Each(UINT32_MAX));
    uint64_t words[kMostLanes] = {};
#pragma GCC unroll 4
    for (size_t lane = 0; lane < hn::Lanes(Lanes()); ++lane) words[lane] = LoadWord(cells[lane].data);
    texts = hn::LoadU(Lanes(), words);
  }

  HWY_INLINE Words Head(size_t bytes) const { return hn::And(texts, Each((uint64_t{1} << 8 * bytes) - 1)); }

  Words addresses;
  Words sizes_and_kinds;
  Words sizes;
  Words texts;
};

// `barred` are the bytes at which no point may stand, with the last of the number highest.
template <bool kMayHavePoint>
HWY_INLINE LaneMask AreJsonNumbers(const LoadedCells& cells, uint64_t barred) {
  const LaneMask is_negative = hn::Eq(cells.Head(1), Each('-'));
  const Words number = hn::IfThenElse(is_negative, hn::ShiftRight<8>(cells.texts), cells.texts);
  const Words size = hn::Add(cells.sizes, hn::VecFromMask(Lanes(), is_negative));
  const LaneMask fits = hn::And(IsBelow(Each(0), size), IsBelow(cells.sizes, Each(sizeof(uint64_t) + 1)));

  const LaneMask is_zero = hn::And(hn::Eq(cells.Head(1), Each('0')), hn::Eq(size, Each(1)));
  LaneMask starts_well = hn::Or(is_zero, IsBelow(Each('0'), hn::And(number, Each(0xFF))));
  if (kMayHavePoint) starts_well = hn::Or(starts_well, hn::Eq(cells.Head(2), Each('0' | '.' << 8)));

  // The top bit of each byte that is no digit. The shift drops what follows the number.
  const Words shift = hn::And(hn::ShiftLeft<3>(hn::Sub(Each(0), size)), Each(63));
  const Words values = hn::Xor(number, Each(kEveryByte * '0'));
  const Words above_nine = hn::Or(hn::Add(values, Each(kEveryByte * (0x80 - 10))), values);
  const Words others = hn::Shl(hn::And(above_nine, Each(kEveryByte * 0x80)), shift);
  Words flaws = others;
  if (kMayHavePoint) {
    const Words whole_bytes = hn::Or(others, hn::Sub(others, hn::ShiftRight<7>(others)));
    const Words unlike_point = hn::And(hn::Shl(hn::Xor(number, Each(kEveryByte * '.')), shift), whole_bytes);
    const Words barred_or_second = hn::And(others, hn::Or(Each(barred), hn::Sub(others, Each(1))));
    flaws = hn::Or(unlike_point, barred_or_second);
  }
  return hn::And(hn::And(fits, starts_well), hn::Eq(flaws, Each(0)));
}

template <bool kMayHavePoint>
HWY_INLINE uint64_t TakeNumbers(Cell* cells, uint64_t barred) {
  uint64_t taken = 0;
  for (size_t i = 0; i < kGroup; i += hn::Lanes(Lanes())) {
    const LoadedCells loaded(cells + i);
    const LaneMask is_taken = AreJsonNumbers<kMayHavePoint>(loaded, barred);
    StoreCells(loaded.addresses,
               hn::IfThenElse(is_taken, WithKind(loaded.sizes, Kind::kNumber), loaded.sizes_and_kinds), cells + i);
    taken |= BitsOf(is_taken) << i;
  }
  return ~taken;
}

HWY_INLINE LaneMask Spell(const LoadedCells& cells, Cell word) {
  const uint64_t in_word = (uint64_t{1} << 8 * word.size) - 1;
  const Words lower = hn::Or(cells.Head(word.size), Each(in_word & kEveryByte * ('a' ^ 'A')));
  return hn::And(hn::Eq(cells.sizes, Each(word.size)), hn::Eq(lower, Each(in_word & LoadWord(word.data))));
}

HWY_INLINE Words AddressOf(Cell cell) { return Each(reinterpret_cast<uint64_t>(cell.data)); }

}  // namespace

uint64_t TakeShortIntegersKernel(Cell* cells) { return TakeNumbers<false>(cells, 0); }

uint64_t TakeShortNumbersKernel(Cell* cells, bool doubts_point) {
  constexpr uint64_t kLastByte = uint64_t{0xFF} << 56;
  return TakeNumbers<true>(cells, kLastByte | (doubts_point ? kLastByte >> 3 * 8 : 0));
}

uint64_t TakeBooleansKernel(Cell* cells) {
  uint64_t taken = 0;
  for (size_t i = 0; i < kGroup; i += hn::Lanes(Lanes())) {
    const LoadedCells loaded(cells + i);
    const LaneMask is_true = Spell(loaded, Cell::Boolean(true));
    const LaneMask is_taken = hn::Or(is_true, Spell(loaded, Cell::Boolean(false)));
    const Words literals = hn::IfThenElse(is_true, AddressOf(Cell::Boolean(true)), AddressOf(Cell::Boolean(false)));
    StoreCells(hn::IfThenElse(is_taken, literals, loaded.addresses),
               hn::IfThenElse(is_taken, WithKind(loaded.sizes, Kind::kBoolean), loaded.sizes_and_kinds), cells + i);
    taken |= BitsOf(is_taken) << i;
  }
  return ~taken;
}

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace {

HWY_EXPORT(TakeShortIntegersKernel);
HWY_EXPORT(TakeShortNumbersKernel);
HWY_EXPORT(TakeBooleansKernel);

uint64_t TakeShortIntegers(Cell* cells) { return HWY_DYNAMIC_DISPATCH(TakeShortIntegersKernel)(cells); }

uint64_t TakeShortNumbers(Cell* cells, bool doubts_point) {
  return HWY_DYNAMIC_DISPATCH(TakeShortNumbersKernel)(cells, doubts_point);
}

uint64_t TakeBooleans(Cell* cells) { return HWY_DYNAMIC_DISPATCH(TakeBooleansKernel)(cells); }

}  // namespace millrace
#endif
