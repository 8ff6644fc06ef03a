#include "format/lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.h"
#include "base/utf8.h"

namespace millrace {
namespace {

// The start of a line that is too long to quote in a reject. It ends between two characters.
size_t ExcerptSize(std::string_view line, size_t max_record) {
  constexpr size_t kLongestExcerpt = 4096;
  return FirstBytes(line, std::min(max_record, kLongestExcerpt)).size();
}

}  // namespace

size_t FindLineEnd(std::string_view text, size_t from) {
  // In pieces, or a text with only one of the two bytes would be searched to its end for each line.
  constexpr size_t kPiece = 512;
  for (; from < text.size(); from += kPiece) {
    const std::string_view piece = text.substr(from, kPiece);
    const size_t lf = piece.find('\n');
    const size_t end = std::min(lf, piece.substr(0, lf).find('\r'));
    if (end != std::string_view::npos) return from + end;
  }
  return text.size();
}

LineGuard::LineGuard(uint64_t max_record, const Value& saved) : max_record_(max_record) {
  if (saved.text() == "after_record") state_ = State::kAfterRecord;
  if (saved.text() == "skipping") state_ = State::kSkipping;
}

std::optional<size_t> LineGuard::Take(Block& block, size_t& from, bool at_end) {
  const std::string_view text = block.text.view();
  const size_t end = FindLineEnd(text, from);
  const std::string_view line = text.substr(from, end - from);
  const bool has_end = end < text.size();

  if (state_ != State::kSkipping && line.size() > max_record_) {
    block.Reject(from, from + ExcerptSize(line, max_record_),
                 fmt::format("the line is longer than {}; raise max_record to read it", FormatSize(max_record_)));
    block.flaws.back().is_whole = false;
    state_ = State::kSkipping;
  }
  if (state_ == State::kSkipping) {
    if (has_end) state_ = State::kAtStart;
    from = NextLine(text, end);
    return std::nullopt;
  }
  if (!has_end && !at_end) return std::nullopt;
  if (state_ == State::kAtStart) return end;
  if (!line.empty()) {
    block.Reject(from, end,
                 "this continues a last line that had no line end and has been read already; "
                 "if the file is written with pauses, raise stable_for, or the quiet time of a followed file");
    block.flaws.back().is_whole = false;
  }
  from = Leave(text, end);
  return std::nullopt;
}

size_t LineGuard::Leave(std::string_view text, size_t end) {
  state_ = end < text.size() ? State::kAtStart : State::kAfterRecord;
  return NextLine(text, end);
}

Value LineGuard::Save() const {
  if (state_ == State::kAtStart) return {};
  return state_ == State::kAfterRecord ? "after_record" : "skipping";
}

}  // namespace millrace
