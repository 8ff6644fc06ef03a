#pragma once

// What the formats that are made of lines have in common. A line ends at LF, CRLF or CR.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "data/value.h"
#include "format/block.h"

namespace millrace {

inline bool IsLineEnd(char byte) { return byte == '\n' || byte == '\r'; }

// The first line end at or after `from`, or else the size of the text.
size_t FindLineEnd(std::string_view text, size_t from = 0);

// The start of the line after the one that ends at `end`.
inline size_t NextLine(std::string_view text, size_t end) {
  if (end == text.size()) return end;
  return end + (text[end] == '\r' && end + 1 < text.size() && text[end + 1] == '\n' ? 2 : 1);
}

// Takes lines one at a time for a splitter, and deals with those whose end is not in sight: a line over the size limit,
// and a last line that has no line end, should the file grow after all.
class LineGuard {
 public:
  LineGuard(uint64_t max_record, const Value& saved);

  // Whether the text goes on in the middle of a line, so that only Take may look at it.
  bool is_mid_line() const { return state_ != State::kAtStart; }

  // Returns the end of the line at `from`, if that is whole and the caller's to read. Otherwise it has either rejected
  // or skipped something and moved `from` past that, or has left `from` alone because it needs more text.
  std::optional<size_t> Take(Block& block, size_t& from, bool at_end);

  // Returns the start of the line after the record that the caller found to end at `end`.
  size_t Leave(std::string_view text, size_t end);

  Value Save() const;

 private:
  enum class State { kAtStart, kAfterRecord, kSkipping };

  uint64_t max_record_;
  State state_ = State::kAtStart;
};

}  // namespace millrace
