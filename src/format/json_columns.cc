// The loop that reads JSON objects. A member costs two register loads: one to see that the bytes before the value are
// a known link, and one to find the end of a plain string or number, which also proves it valid. Whatever is rarer,
// such as an escape or a nested value, goes to the general parser.
//
// A scan may run past the end of a record, into the next or the padding. No link fits after that, so the record fails.

#include "format/json_columns.h"

#include <cstring>

#include "data/json_scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "format/json_columns.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "format/json_vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace millrace::HWY_NAMESPACE {
namespace {

HWY_INLINE size_t LeadingOnes(uint64_t bits) { return hwy::Num0BitsBelowLS1Bit_Nonzero64(~bits); }

HWY_INLINE bool StartsWith(const char* at, const char* end, std::string_view text) {
  if (HWY_UNLIKELY(end - at < std::ssize(text))) return false;
  if (HWY_UNLIKELY(text.size() > Width())) return std::memcmp(at, text.data(), text.size()) == 0;
  return LeadingOnes(Bits(hn::Eq(Load(at), Load(text.data())))) >= text.size();
}

HWY_INLINE const KeyGraph::Link* FindLink(KeyGraph& keys, KeyGraph::Key& from, const char* at, const char* end) {
  for (const KeyGraph::Link& link : from.links) {
    if (HWY_LIKELY(StartsWith(at, end, link.text))) return &link;
  }
  return at < end ? keys.Learn(from, {at, end}) : nullptr;
}

// The first quote, backslash or control character, or else a place at or past `end`.
HWY_INLINE const char* SkipPlain(const char* at, const char* end) {
  size_t plain = 0;
  do {
    plain = PlainLength(Load(at));
    at += plain;
  } while (HWY_UNLIKELY(plain == Width()) && at < end);
  return at;
}

// The end of the number at `at`, or null if there is none.
HWY_INLINE const char* SkipNumber(const char* at, const char* end) {
  const Vector bytes = Load(at);
  const uint64_t digits = Bits(hn::And(hn::Gt(bytes, Splat('0' - 1)), hn::Lt(bytes, Splat('9' + 1))));
  const size_t sign = *at == '-' ? 1 : 0;
  const size_t whole = LeadingOnes(digits >> sign);
  size_t length = sign + whole;
  if (at[length] == '.') length += 1 + LeadingOnes(digits >> (length + 1));
  const bool is_plain = whole > 0 && (whole == 1 || at[sign] != '0') && at[length - 1] != '.' && length < Width() &&
                        (at[length] | ('e' ^ 'E')) != 'e';
  return HWY_LIKELY(is_plain) ? at + length : SkipJsonNumber(at, end);
}

HWY_NOINLINE const char* ReadAnyValue(const char* at, const char* end, Cell& cell, Arena& arena) {
  std::string_view rest(at, end);
  cell = TakeJsonMember(rest, arena);
  return cell.kind != Kind::kAbsent ? rest.data() : nullptr;
}

// Returns the end of the value, or null if it is not valid.
HWY_INLINE const char* ReadValue(const char* at, const char* end, Cell& cell, Arena& arena) {
  const char first = *at;
  if (first == '"') {
    const char* stop = SkipPlain(at + 1, end);
    cell = Cell::Of(Kind::kText, {at + 1, stop});
    if (HWY_LIKELY(*stop == '"')) return stop + 1;
  } else if (first <= '9') {
    if (const char* stop = SkipNumber(at, end); HWY_LIKELY(stop != nullptr)) {
      cell = Cell::Of(Kind::kNumber, {at, stop});
      return stop;
    }
  } else {
    // Without a branch between true and false, which no predictor could learn.
    const size_t is_false = first == 'f' ? 1 : 0;
    const uint64_t word = LoadWord(at + is_false) & 0xffffffff;
    static constexpr char kEndings[][sizeof(uint64_t)] = {"true", "alse", "null"};
    if (word == LoadWord(kEndings[is_false])) {
      cell = Cell::Of(Kind::kBoolean, {at, 4 + is_false});
      return at + 4 + is_false;
    }
    if (word == LoadWord(kEndings[2]) && first == 'n') {
      cell = Cell::Null();
      return at + 4;
    }
  }
  return ReadAnyValue(at, end, cell, arena);
}

HWY_INLINE bool ReadObject(const char* at, const char* end, Row row, KeyGraph& keys) {
  for (KeyGraph::Key* key = &keys.start();;) {
    const KeyGraph::Link* link = FindLink(keys, *key, at, end);
    if (HWY_UNLIKELY(link == nullptr)) return false;
    at += link->text.size();
    key = link->to;
    if (key == nullptr) break;
    at = ReadValue(at, end, key->cells[row], keys.arena());
    if (HWY_UNLIKELY(at == nullptr)) return false;
  }
  while (at < end && IsJsonSpace(*at)) ++at;
  return at == end;
}

}  // namespace

size_t ReadObjects(const Block& block, std::span<const Row> rows, KeyGraph& keys) {
  const char* text = block.text.data();
  size_t count = 0;
  for (const Row row : rows) {
    const Block::Span span = block.records[row];
    if (!ReadObject(text + span.begin, text + span.end, row, keys)) break;
    ++count;
  }
  return count;
}

}  // namespace millrace::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace millrace {

HWY_EXPORT(ReadObjects);

size_t ReadJsonColumns(const Block& block, std::span<const Row> rows, KeyGraph& keys) {
  return HWY_DYNAMIC_DISPATCH(ReadObjects)(block, rows, keys);
}

}  // namespace millrace
#endif
