#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/buffer.h"
#include "format/block.h"
#include "format/charset.h"
#include "format/reader.h"

namespace millrace {

// Feeds the text of a file to one block after another, and takes back what a block does not use. UTF-8 goes from the
// source straight into the block. No byte is read twice, so the source may be a pipe.
class TextFeed {
 public:
  TextFeed(ByteSource& source, uint64_t offset) : source_(source), offset_(offset) {}

  // Decodes from `charset`, starting with the bytes that `block` has been given so far, which it takes back.
  void DecodeFrom(const std::string& charset, Block& block);

  // Adds `count` bytes to block.text, or as many as the file has left.
  void Append(Block& block, size_t count);

  // Whether the end of the file has been seen and all its text handed out.
  bool at_end() const { return source_ended_ && next_ == text_.size(); }

  // Cuts block.text at `size` and sets the offset and the line of block.end. The rest goes to the next block.
  void Finish(Block& block, size_t size);

 private:
  void Read(Buffer& into, size_t count);
  void DecodeMore();

  ByteSource& source_;
  uint64_t offset_;  // Of the next read.
  bool source_ended_ = false;

  // Text that is waiting, from `next_` on. What comes before that is the text that was handed out last.
  Buffer text_;
  size_t next_ = 0;

  std::optional<Transcoder> transcoder_;
  Buffer widths_;             // Of text_.
  Buffer encoded_;            // The source's bytes, of which...
  size_t encoded_given_ = 0;  // ...so many have gone to blocks, and...
  size_t decoded_ = 0;        // ...so many to the transcoder.
};

}  // namespace millrace
