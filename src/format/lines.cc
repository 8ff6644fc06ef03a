#include "format/lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "base/utf8.h"
#include "format/charset.h"
#include "format/drift.h"
#include "format/scan.h"
#include "format/splitter.h"
#include "format/trailing_lines.h"

namespace millrace {
namespace {

// The start of a line that is too long to quote in a reject. It ends between two characters.
size_t ExcerptSize(std::string_view line, size_t max_record) {
  constexpr size_t kLongestExcerpt = 4096;
  return FirstBytes(line, std::min(max_record, kLongestExcerpt)).size();
}

class LineSplitter : public Splitter {
 public:
  enum class BlankLines { kKeep, kSkip };

  LineSplitter(const ReadOptions& options, const Value& saved, BlankLines blank_lines)
      : max_record_(options.max_record), blank_lines_(blank_lines), guard_(options.max_record, saved) {
    layout_->watch = WatchForKeys(options);
  }

  size_t Split(Block& block, size_t from, bool at_end, size_t limit) override {
    block.layout = layout_;
    const std::string_view text = block.text.view();
    while (from < text.size() && block.records.size() < limit) {
      const size_t start = from;
      if (!guard_.is_mid_line()) from = SplitQuickly(block, from, limit);
      if (from != start) continue;
      if (const std::optional<size_t> end = guard_.Take(block, from, at_end)) {
        Add(block, from, *end);
        from = guard_.Leave(text, *end);
      }
      if (from == start) break;
    }
    return from;
  }

  Value Save() const override { return guard_.Save(); }

 private:
  size_t SplitQuickly(Block& block, size_t base, size_t limit) {
    const std::string_view text = block.text.view();
    size_t from = base;
    for (const uint32_t offset : finder_.InText(text.substr(base), limit - block.records.size())) {
      const size_t end = base + offset;
      if (end < from) continue;  // The LF of a CRLF.
      if (end - from > max_record_ || block.records.size() == limit) break;
      Add(block, from, end);
      from = NextLine(text, end);
    }
    return from;
  }

  void Add(Block& block, size_t from, size_t end) const {
    std::string_view line(block.text.data() + from, end - from);
    if (blank_lines_ == BlankLines::kSkip && !line.starts_with('{')) {
      line = WithoutByteOrderMark(line);  // Where files were joined.
      if (Trim(line).empty()) return;
      from = end - line.size();
    }
    block.records.push_back({static_cast<uint32_t>(from), static_cast<uint32_t>(end)});
  }

  const uint64_t max_record_;
  const BlankLines blank_lines_;
  const std::shared_ptr<KeyedLayout> layout_ = std::make_shared<KeyedLayout>();
  LineGuard guard_;
  LineEndFinder finder_;
};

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

std::unique_ptr<Splitter> MakeTextSplitter(const ReadOptions& options, const Value& saved) {
  return SkippingLastLines(std::make_unique<LineSplitter>(options, saved, LineSplitter::BlankLines::kKeep), options,
                           saved);
}

std::unique_ptr<Splitter> MakeJsonLinesSplitter(const ReadOptions& options, const Value& saved) {
  return SkippingLastLines(std::make_unique<LineSplitter>(options, saved, LineSplitter::BlankLines::kSkip), options,
                           saved);
}

}  // namespace millrace
