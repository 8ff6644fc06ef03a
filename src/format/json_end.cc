// Each 64 bytes become masks of quotes, backslashes and brackets. Only the brackets outside strings are then visited
// one by one, which for a flat record is two.

#include "format/json_end.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "format/json_end.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "format/mask-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {
namespace {

HWY_INLINE uint64_t LowestBit(uint64_t bits) { return bits & (0 - bits); }

// The bytes that a backslash escapes. `carry` comes from the last stride and goes to the next.
HWY_INLINE uint64_t Escaped(uint64_t backslashes, uint64_t& carry) {
  uint64_t escaped = carry;
  carry = 0;
  for (backslashes &= ~escaped; backslashes != 0;) {
    const uint64_t backslash = LowestBit(backslashes);
    escaped |= backslash << 1;
    carry = backslash >> (kStride - 1);
    backslashes &= ~(backslash | backslash << 1);
  }
  return escaped;
}

}  // namespace

size_t FindJsonEnd(std::string_view text, size_t max_depth, JsonEndFinder::Carry& saved) {
  const bool is_string = text[0] == '"';
  JsonEndFinder::Carry carry = saved;
  for (; carry.scanned < text.size(); carry.scanned += kStride) {
    const size_t left = text.size() - carry.scanned;
    uint64_t real = ~uint64_t{0};
    if (HWY_UNLIKELY(left <= kStride)) {
      saved = carry;  // The last stride may be short, so it is scanned again when there is more.
      real = FirstBits(left);
    }
    const char* stride = text.data() + carry.scanned;
    const uint64_t quotes = Find('"', stride) & ~Escaped(Find('\\', stride), carry.escaped);
    const uint64_t in_string = PrefixXor(quotes) ^ carry.in_string;
    carry.in_string = 0 - (in_string >> (kStride - 1));

    const uint64_t outside = ~in_string & real;
    if (is_string && outside != 0) return carry.scanned + Lowest(outside) + 1;
    const uint64_t openers = Find('{', stride) | Find('[', stride);
    const uint64_t closers = Find('}', stride) | Find(']', stride);
    for (uint64_t brackets = (openers | closers) & outside; brackets != 0; brackets &= brackets - 1) {
      carry.depth += (LowestBit(brackets) & openers) != 0 ? 1 : -1;
      if (carry.depth == 0) return carry.scanned + Lowest(brackets) + 1;
      if (carry.depth > max_depth) return JsonEndFinder::kTooDeep;
    }
  }
  return JsonEndFinder::kUnfinished;
}

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace {

HWY_EXPORT(FindJsonEnd);

size_t JsonEndFinder::Find(std::string_view padded, size_t max_depth) {
  const size_t length = HWY_DYNAMIC_DISPATCH(FindJsonEnd)(padded, max_depth, carry_);
  if (length != kUnfinished) carry_ = {};
  return length;
}

}  // namespace millrace
#endif
