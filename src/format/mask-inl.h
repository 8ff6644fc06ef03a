// Masks with a bit for each of 64 bytes, the first lowest. Included once for each instruction set, hence Highway's kind
// of guard.

#if defined(MILLRACE_FORMAT_MASK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MILLRACE_FORMAT_MASK_INL_H_
#undef MILLRACE_FORMAT_MASK_INL_H_
#else
#define MILLRACE_FORMAT_MASK_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

#include "base/buffer.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr size_t kStride = 64;
static_assert(kStride <= kPadding);

HWY_INLINE uint64_t FindEither(char one, char other, const char* at) {
  const hn::CappedTag<uint8_t, kStride> tag;
  const auto first = hn::Set(tag, static_cast<uint8_t>(one));
  const auto second = hn::Set(tag, static_cast<uint8_t>(other));
  uint64_t found = 0;
#pragma GCC unroll 4
  for (size_t lane = 0; lane < kStride; lane += hn::Lanes(tag)) {
    uint64_t bits = 0;
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(at + lane));
    hn::StoreMaskBits(tag, hn::Or(hn::Eq(bytes, first), hn::Eq(bytes, second)), reinterpret_cast<uint8_t*>(&bits));
    found |= bits << lane;
  }
  return found;
}

HWY_INLINE uint64_t Find(char byte, const char* at) { return FindEither(byte, byte, at); }

// Of two strides. It makes no mask, which is the dear part of Find.
HWY_INLINE bool IsInEither(char byte, const char* one, const char* other) {
  const hn::CappedTag<uint8_t, kStride> tag;
  const auto wanted = hn::Set(tag, static_cast<uint8_t>(byte));
  auto found = hn::FirstN(tag, 0);
#pragma GCC unroll 4
  for (size_t lane = 0; lane < kStride; lane += hn::Lanes(tag)) {
    found = hn::Or(found, hn::Eq(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(one + lane)), wanted));
    found = hn::Or(found, hn::Eq(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(other + lane)), wanted));
  }
  return !hn::AllFalse(tag, found);
}

HWY_INLINE uint64_t FirstBits(size_t count) {
  return ((uint64_t{1} << (count % kStride)) - 1) | -static_cast<uint64_t>(count >= kStride);
}

HWY_INLINE size_t Lowest(uint64_t bits) { return hwy::Num0BitsBelowLS1Bit_Nonzero64(bits); }

// Each bit becomes the parity of the bits up to it, which is what a carry-less product with all ones is.
HWY_INLINE uint64_t PrefixXor(uint64_t bits) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SSSE3
  for (size_t shift = 1; shift < kStride; shift *= 2) bits ^= bits << shift;
  return bits;
#else
  const hn::Full128<uint64_t> tag;
  return hn::GetLane(hn::CLMulLower(hn::Set(tag, bits), hn::Set(tag, ~uint64_t{0})));
#endif
}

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

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
