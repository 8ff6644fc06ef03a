// What the vector loops over JSON text share. Included once for each instruction set, hence Highway's kind of guard.

#if defined(MILLRACE_FORMAT_JSON_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MILLRACE_FORMAT_JSON_VECTOR_INL_H_
#undef MILLRACE_FORMAT_JSON_VECTOR_INL_H_
#else
#define MILLRACE_FORMAT_JSON_VECTOR_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Most keys and values fit in this many bytes, so wider registers would only move more padding.
inline constexpr size_t kWidest = 32;

using Bytes = hn::CappedTag<int8_t, kWidest>;
using Vector = hn::Vec<Bytes>;
using Mask = hn::Mask<Bytes>;

HWY_INLINE size_t Width() { return hn::Lanes(Bytes()); }
HWY_INLINE Vector Splat(int byte) { return hn::Set(Bytes(), static_cast<int8_t>(byte)); }
HWY_INLINE Vector Load(const char* at) { return hn::LoadU(Bytes(), reinterpret_cast<const int8_t*>(at)); }
HWY_INLINE void Store(Vector bytes, char* at) { hn::StoreU(bytes, Bytes(), reinterpret_cast<int8_t*>(at)); }

// One bit for each byte, the first lowest.
HWY_INLINE uint64_t Bits(Mask mask) {
  uint64_t bits = 0;
  hn::StoreMaskBits(Bytes(), mask, reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

// How many bytes at the start of the register can stand in a JSON string as they are.
HWY_INLINE size_t PlainLength(Vector bytes) {
  // Flipping bit 1 puts the quote right above the control characters, and flipping bit 7 makes a signed comparison
  // order bytes as unsigned. One comparison then finds both.
  const Mask control_or_quote = hn::Lt(hn::Xor(bytes, Splat(0x82)), Splat(0x21 ^ 0x80));
  const uint64_t special = Bits(hn::Or(control_or_quote, hn::Eq(bytes, Splat('\\'))));
  return hwy::Num0BitsBelowLS1Bit_Nonzero64(special | uint64_t{1} << Width());
}

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
