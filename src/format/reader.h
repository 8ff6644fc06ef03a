#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "data/batch.h"
#include "format/block.h"
#include "format/read_options.h"

namespace millrace {

// The bytes of one file.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Reads at `offset`, and returns 0 only at the end of the file. Reading on from the last read is the cheap case.
  virtual size_t Read(uint64_t offset, std::span<char> into) = 0;

  // Whether more may follow its end. The last block then stops after the last whole record.
  virtual bool grows() const { return false; }
};

// `bytes` must outlive it.
class MemorySource final : public ByteSource {
 public:
  explicit MemorySource(std::string_view bytes) : bytes_(bytes) {}

  size_t Read(uint64_t offset, std::span<char> into) override {
    return offset < bytes_.size() ? bytes_.copy(into.data(), into.size(), offset) : 0;
  }

 private:
  std::string_view bytes_;
};

// How much input goes into one block.
struct BlockLimits {
  size_t bytes = 256 << 10;  // A target: a block grows to hold one whole record, or one whole multiple.
  size_t records = 8192;     // Rounded up to a multiple.
  size_t multiple = 1;       // Every block but the last ends after a record whose number is a multiple of this.
};

// The ordered half of reading: decodes a file and cuts it into blocks of whole records. The records never depend on
// the limits, on how the source's reads fall, or on where an earlier reader stopped.
class BlockReader {
 public:
  // `name` gives the format if the options do not, and names the file in messages. `from` is the default position, or
  // the end of any block that an earlier reader made from the same bytes; if that was the last block and the file has
  // grown since, reading goes on with what is new. Reads nothing yet.
  BlockReader(const ReadOptions& options, std::string name, ByteSource& source, Position from, BlockLimits limits);
  ~BlockReader();

  // Fills `block` with the next records, which may be none. Must not be called after the last block. A fault of the
  // file becomes the block's `failure`; errors of the source pass through.
  void Next(Block& block);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// The parallel half: turns any block of any file into a batch. One for each thread.
class BlockParser {
 public:
  BlockParser();
  ~BlockParser();

  // Row N of the batch is record N of the block. Bad records are left out of the selection and added to `bad`, in
  // order. If a record shows the whole file to be broken, the block is cut short before it and gets its `failure`.
  void Parse(Block& block, Arena& arena, Batch& batch, std::vector<RowError>& bad);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Fails the file at a record of a block that has been parsed, which then ends before that record.
void FailAtRecord(Row record, const Error& cause, Block& block, Batch& batch, std::vector<RowError>& bad);

}  // namespace millrace
