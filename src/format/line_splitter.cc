// Finds the records of text and of JSON Lines: one on each line.

#include "base/text.h"
#include "base/utf8.h"
#include "format/drift.h"
#include "format/lines.h"
#include "format/scan.h"
#include "format/splitter.h"
#include "format/trailing_lines.h"

namespace millrace {
namespace {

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

std::unique_ptr<Splitter> MakeTextSplitter(const ReadOptions& options, const Value& saved) {
  return SkippingLastLines(std::make_unique<LineSplitter>(options, saved, LineSplitter::BlankLines::kKeep), options,
                           saved);
}

std::unique_ptr<Splitter> MakeJsonLinesSplitter(const ReadOptions& options, const Value& saved) {
  return SkippingLastLines(std::make_unique<LineSplitter>(options, saved, LineSplitter::BlankLines::kSkip), options,
                           saved);
}

}  // namespace millrace
