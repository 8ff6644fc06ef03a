#include "format/block.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/utf8.h"
#include "format/read_options.h"
#include "format/scan.h"

namespace millrace {
namespace {

// In pieces of a fixed size, which the compiler turns into vector code.
uint64_t SumOfBytes(std::string_view bytes) {
  constexpr size_t kPiece = 128;
  uint64_t sum = 0;
  for (; bytes.size() >= kPiece; bytes.remove_prefix(kPiece)) {
    uint16_t piece = 0;
    for (size_t i = 0; i < kPiece; ++i) piece += static_cast<uint8_t>(bytes[i]);
    sum += piece;
  }
  for (const char byte : bytes) sum += static_cast<uint8_t>(byte);
  return sum;
}

}  // namespace

std::string_view Block::source() const {
  return (encoded.empty() ? text : encoded).view().substr(0, end.offset - start.offset);
}

SourceRecord Block::Describe(uint32_t record) const {
  if (marks_.empty()) marks_.push_back(Advance({start.offset, start.line}, 0, records[0].begin));
  for (size_t next = marks_.size(); next <= record; ++next) {
    marks_.push_back(Advance(marks_.back(), records[next - 1].begin, records[next].begin));
  }
  const Mark mark = marks_[record];
  const Span span = records[record];
  std::string_view raw = text.view().substr(span.begin, span.end - span.begin);
  const bool is_text = file->format != InputFormat::kBytes && IsUtf8(raw);
  if (!is_text) {
    raw = source().substr(mark.offset - start.offset, Advance(mark, span.begin, span.end).offset - mark.offset);
  }
  const auto flaw = std::ranges::lower_bound(flaws, record, {}, &Flaw::record);
  const bool is_whole = flaw == flaws.end() || flaw->record != record || flaw->is_whole;
  return {start.records + record + 1, mark.line, mark.offset, std::string(raw), is_text, is_whole};
}

Position Block::PositionOf(size_t at) const {
  const Mark mark = Advance({start.offset, start.line}, 0, at);
  return {mark.offset, mark.line};
}

void Block::Reject(size_t from, size_t to, std::string reason) {
  flaws.push_back({static_cast<uint32_t>(records.size()), std::move(reason)});
  records.push_back({static_cast<uint32_t>(from), static_cast<uint32_t>(to)});
}

void Block::Fail(size_t at, const Error& cause) {
  const Position place = PositionOf(at);
  const std::string where = file->name.empty() ? "line " : file->name + ":";
  failure.emplace(Fault::kBadFile, fmt::format("{}{} (byte {}): {}", where, place.line, place.offset, cause.what()),
                  cause.hint());
  last = true;
}

void Block::Clear() {
  constexpr size_t kBytesKept = 4 << 20;
  text.ClearAndTrim(kBytesKept);
  encoded.ClearAndTrim(kBytesKept);
  widths.ClearAndTrim(kBytesKept);
  records.clear();
  flaws.clear();
  marks_.clear();
  layout.reset();
  last = false;
  failure.reset();
  trailer.clear();
}

Block::Mark Block::Advance(Mark mark, size_t from, size_t to) const {
  if (widths.empty()) {
    mark.offset += to - from;
  } else {
    mark.offset += SumOfBytes(widths.view().substr(from, to - from));
  }
  if (file->format != InputFormat::kBytes) {
    mark.line +=
        CountLineEnds(text.view().substr(from, to - from), from > 0 ? text.view()[from - 1] == '\r' : follows_cr);
  }
  return mark;
}

}  // namespace millrace
