#pragma once

// The inner loops of everything that walks JSON text. They read whole words, so the text must be padded.

#include <bit>
#include <cstdint>
#include <cstring>

namespace millrace {

static_assert(std::endian::native == std::endian::little, "The first byte of a word must be its lowest");

inline constexpr uint64_t kEveryByte = 0x0101010101010101;

inline uint64_t LoadWord(const char* at) {
  uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return word;
}

// Marks with its top bit each byte that is below `limit`. Only the first mark is sure, since it borrows from the next.
inline uint64_t BytesBelow(uint64_t word, uint8_t limit) {
  return (word - kEveryByte * limit) & ~word & (kEveryByte * 0x80);
}

inline uint64_t BytesEqual(uint64_t word, uint8_t byte) { return BytesBelow(word ^ (kEveryByte * byte), 1); }

inline bool NeedsJsonEscape(char byte) { return static_cast<uint8_t>(byte) < ' ' || byte == '"' || byte == '\\'; }

// The same for each byte of a word, marked as by BytesBelow.
inline uint64_t BytesThatNeedJsonEscape(uint64_t word) {
  return BytesBelow(word, ' ') | BytesEqual(word, '"') | BytesEqual(word, '\\');
}

// The next quote, backslash or control character. There must be one.
inline const char* SkipPlainText(const char* at) {
  for (;; at += sizeof(uint64_t)) {
    const uint64_t marks = BytesThatNeedJsonEscape(LoadWord(at));
    if (marks != 0) return at + std::countr_zero(marks) / 8;
  }
}

inline bool IsJsonSpace(char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }

// The end of the number that starts at `at`, or null if none does. Needs no padding.
inline const char* SkipJsonNumber(const char* at, const char* end) {
  const auto skip = [&](char one, char other) {
    const bool found = at < end && (*at == one || *at == other);
    if (found) ++at;
    return found;
  };
  const auto skip_digits = [&] {
    const char* first = at;
    while (at < end && *at >= '0' && *at <= '9') ++at;
    return at != first;
  };
  skip('-', '-');
  if (!skip('0', '0') && !skip_digits()) return nullptr;
  if (skip('.', '.') && !skip_digits()) return nullptr;
  if (!skip('e', 'E')) return at;
  skip('+', '-');
  return skip_digits() ? at : nullptr;
}

}  // namespace millrace
