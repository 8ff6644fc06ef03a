#include "format/text_feed.h"

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

constexpr size_t kPiece = 32 << 10;  // Decoded at once.
constexpr size_t kLarge = 1 << 20;

// Moves what `given` has past `size` back in front of byte `next` of `waiting`, and returns the new `next`.
size_t TakeBack(Buffer& given, size_t size, Buffer& waiting, size_t next) {
  const size_t rest = given.size() - size;
  if (rest <= next) {
    given.Resize(size);
    return next - rest;
  }
  given.Append(waiting.view().substr(next));
  waiting.ClearAndTrim(kLarge);
  // A quote that never closed can leave max_record bytes over, which must not be held twice.
  if (rest > std::max(size, kLarge)) {
    waiting.Append(given.view().substr(0, size));
    std::swap(given, waiting);
    return size;
  }
  waiting.Append(given.view().substr(size));
  given.Resize(size);
  return 0;
}

}  // namespace

void TextFeed::DecodeFrom(const std::string& charset, Block& block) {
  transcoder_.emplace(charset);
  const uint64_t start = offset_ - block.text.size();
  for (uint64_t at = 0; transcoder_->is_stateful() && at < start;) {
    const size_t count = source_.Read(at, {encoded_.Room(kPiece), std::min<size_t>(kPiece, start - at)});
    if (count == 0) throw Error(Fault::kChanged, block.file->name + " is shorter than the part that was read before");
    transcoder_->Skip({encoded_.data(), count});
    at += count;
  }
  encoded_.Append(block.text.view());
  block.text.Clear();
  source_ended_ = false;  // The transcoder has yet to hear of it.
}

void TextFeed::Append(Block& block, size_t count) {
  const size_t goal = block.text.size() + count;
  while (block.text.size() < goal && !at_end()) {
    const size_t missing = goal - block.text.size();
    if (next_ < text_.size()) {
      const std::string_view text = text_.view().substr(next_, missing);
      block.text.Append(text);
      if (transcoder_) block.widths.Append(widths_.view().substr(next_, missing));
      next_ += text.size();
      continue;
    }
    text_.ClearAndTrim(kLarge);
    widths_.ClearAndTrim(kLarge);
    next_ = 0;
    if (transcoder_) {
      DecodeMore();
    } else {
      Read(block.text, missing);
    }
  }
}

void TextFeed::Finish(Block& block, size_t size) {
  block.end = block.PositionOf(size);
  if (transcoder_) TakeBack(block.widths, size, widths_, next_);
  next_ = TakeBack(block.text, size, text_, next_);
  if (!transcoder_) return;

  if (at_end()) block.end.offset = offset_;  // A shift can follow the last character.
  block.encoded.Append(encoded_.view().substr(encoded_given_, block.end.offset - block.start.offset));
  encoded_given_ += block.encoded.size();
  if (encoded_given_ < encoded_.size() / 2) return;
  std::memmove(encoded_.data(), encoded_.data() + encoded_given_, encoded_.size() - encoded_given_);
  encoded_.Resize(encoded_.size() - encoded_given_);
  decoded_ -= std::exchange(encoded_given_, 0);
}

void TextFeed::Read(Buffer& into, size_t count) {
  count = source_.Read(offset_, {into.Room(count), count});
  into.Extend(count);
  offset_ += count;
  source_ended_ = count == 0;
}

void TextFeed::DecodeMore() {
  if (decoded_ == encoded_.size()) Read(encoded_, kPiece);
  const std::string_view piece = encoded_.view().substr(decoded_, kPiece);
  transcoder_->Decode(piece, source_ended_, text_, widths_);
  decoded_ += piece.size();
}

}  // namespace millrace
