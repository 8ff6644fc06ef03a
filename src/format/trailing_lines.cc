// Until the file ends, any line may turn out to be one of its last. So the last lines in sight are always held back.

#include "format/trailing_lines.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

namespace millrace {
namespace {

constexpr size_t kMostTrailerBytes = 64 << 10;

// What an empty row of a spreadsheet is made of, and DOS's end of file.
constexpr std::string_view kBlank = " \t\r\n,;|\x1A";

// Shortens a buffer for a while. The bytes past its end stay where they are.
class Shortened {
 public:
  Shortened(Buffer& buffer, size_t size) : buffer_(buffer), size_(buffer.size()) { buffer.Resize(size); }
  ~Shortened() { buffer_.Resize(size_); }

 private:
  Buffer& buffer_;
  const size_t size_;
};

class TrailerSkipper final : public Splitter {
 public:
  TrailerSkipper(std::unique_ptr<Splitter> splitter, uint64_t lines, const Value& saved)
      : splitter_(std::move(splitter)), lines_(lines), lines_skipped_(saved["skipped_last"].uint64()) {}

  size_t Split(Block& block, size_t from, bool at_end, size_t limit) override {
    const std::string_view rest = block.text.view().substr(from);
    const Tail tail = FindTail(rest);
    if (lines_skipped_ > 0 && tail.lines > 0) {
      throw SplitError(from, "the file has grown since its last lines were skipped, so those may have been records",
                       "raise stable_for if the file is written with pauses");
    }
    if (at_end && tail.is_too_long) {
      throw SplitError(block.text.size(),
                       fmt::format("the lines to skip at the end take over {}", FormatSize(kMostTrailerBytes)),
                       "check skip_last_lines");
    }
    const size_t cut = from + tail.start;
    {
      const Shortened shortened(block.text, cut);
      from = splitter_->Split(block, from, at_end, limit);
    }
    if (!at_end || from < cut) return from;
    if (tail.lines > 0) Skip(block, rest.substr(tail.start), tail.lines);
    return block.text.size();
  }

  Value Save() const override {
    Value saved = splitter_->Save();
    if (lines_skipped_ > 0) saved.Set("skipped_last", lines_skipped_);
    return saved;
  }

 private:
  struct Tail {
    size_t start = 0;    // More text can only move it on.
    uint64_t lines = 0;  // That are not blank.
    bool is_too_long = false;
  };

  Tail FindTail(std::string_view text) const {
    // One byte more than a trailer may have, to see the line end before it.
    const size_t base = text.size() - std::min(text.size(), kMostTrailerBytes + 1);
    const std::string_view window = text.substr(base);
    Tail tail{.start = window.size()};
    while (tail.lines < lines_ && tail.start > 0) {
      const size_t filled = window.find_last_not_of(kBlank, tail.start - 1);
      if (filled == std::string_view::npos) {
        tail.start = 0;
        break;
      }
      tail.start = window.find_last_of("\r\n", filled) + 1;
      ++tail.lines;
    }
    tail.is_too_long = window.size() - tail.start > kMostTrailerBytes;
    tail.start += base;
    return tail;
  }

  void Skip(Block& block, std::string_view tail, uint64_t lines) {
    lines_skipped_ = lines;
    const size_t last_line_end = tail.find_first_of("\r\n", tail.find_last_not_of(kBlank));
    block.trailer = tail.substr(0, last_line_end);
    LogInfo("{}: skipped {} at the end", block.file->name, Quoted(block.trailer));
  }

  const std::unique_ptr<Splitter> splitter_;
  const uint64_t lines_;
  uint64_t lines_skipped_;
};

}  // namespace

std::unique_ptr<Splitter> SkippingLastLines(std::unique_ptr<Splitter> splitter, const ReadOptions& options,
                                            const Value& saved) {
  if (options.skip_last_lines == 0) return splitter;
  return std::make_unique<TrailerSkipper>(std::move(splitter), options.skip_last_lines, saved);
}

}  // namespace millrace
