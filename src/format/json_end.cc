// Each 64 bytes become masks of quotes, backslashes and brackets. Only the brackets outside strings are then visited
// one by one, which for a flat record is two.

#include "format/json_end.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "format/json_end.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "format/json_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {
namespace {

constexpr size_t kGroup = 64;

struct Marks {
  uint64_t quotes = 0;
  uint64_t backslashes = 0;
  uint64_t openers = 0;
  uint64_t closers = 0;
};

HWY_INLINE Marks MarksOf(const char* group) {
  Marks marks;
#pragma GCC unroll 4
  for (size_t done = 0; done < kGroup; done += Width()) {
    const Vector bytes = Load(group + done);
    const Vector folded = hn::Or(bytes, Splat('{' ^ '['));  // Square brackets become curly ones.
    marks.quotes |= Bits(hn::Eq(bytes, Splat('"'))) << done;
    marks.backslashes |= Bits(hn::Eq(bytes, Splat('\\'))) << done;
    marks.openers |= Bits(hn::Eq(folded, Splat('{'))) << done;
    marks.closers |= Bits(hn::Eq(folded, Splat('}'))) << done;
  }
  return marks;
}

HWY_INLINE uint64_t LowestBit(uint64_t bits) { return bits & (0 - bits); }
HWY_INLINE size_t LengthThrough(uint64_t bits) { return hwy::Num0BitsBelowLS1Bit_Nonzero64(bits) + 1; }

// The bytes that a backslash escapes. `carry` comes from the last group and goes to the next.
HWY_INLINE uint64_t Escaped(uint64_t backslashes, uint64_t& carry) {
  uint64_t escaped = carry;
  carry = 0;
  for (backslashes &= ~escaped; backslashes != 0;) {
    const uint64_t backslash = LowestBit(backslashes);
    escaped |= backslash << 1;
    carry = backslash >> (kGroup - 1);
    backslashes &= ~(backslash | backslash << 1);
  }
  return escaped;
}

// Each bit becomes the parity of those up to it, so quotes turn into the strings that they open.
HWY_INLINE uint64_t PrefixXor(uint64_t bits) {
#pragma GCC unroll 6
  for (size_t shift = 1; shift < kGroup; shift *= 2) bits ^= bits << shift;
  return bits;
}

}  // namespace

size_t FindJsonEnd(std::string_view text, size_t max_depth, JsonEndFinder::Carry& saved) {
  const bool is_string = text[0] == '"';
  JsonEndFinder::Carry carry = saved;
  for (; carry.scanned < text.size(); carry.scanned += kGroup) {
    const size_t left = text.size() - carry.scanned;
    uint64_t real = ~uint64_t{0};
    if (HWY_UNLIKELY(left <= kGroup)) {
      saved = carry;  // The last group may be short, so it is scanned again when there is more.
      real >>= kGroup - left;
    }
    const Marks marks = MarksOf(text.data() + carry.scanned);
    const uint64_t quotes = marks.quotes & ~Escaped(marks.backslashes, carry.escaped);
    const uint64_t in_string = PrefixXor(quotes) ^ carry.in_string;
    carry.in_string = 0 - (in_string >> (kGroup - 1));

    const uint64_t outside = ~in_string & real;
    if (is_string && outside != 0) return carry.scanned + LengthThrough(outside);
    for (uint64_t brackets = (marks.openers | marks.closers) & outside; brackets != 0; brackets &= brackets - 1) {
      carry.depth += (LowestBit(brackets) & marks.openers) != 0 ? 1 : -1;
      if (carry.depth == 0) return carry.scanned + LengthThrough(brackets);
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
