#pragma once

#include <memory>
#include <string>

#include "format/block.h"
#include "format/read_options.h"

namespace millrace {

class Splitter;

// Makes blocks of records that were taken out of a file, for BlockParser to read as if they were still in it: under its
// header, and in its dialect.
class Rereader {
 public:
  // `context` is that of a position in the file, after its first record. All methods throw Fault::kBadFile if the
  // options no longer fit the file.
  Rereader(ReadOptions options, const std::string& name, const std::string& context);
  ~Rereader();

  // The block is empty. Its positions are the caller's to set, and it cannot describe its records.
  void Begin(Block& block);

  // Adds exactly one record, which is flawed if there is an `obstacle`.
  void Add(Block& block, const SourceRecord& record, const std::string& obstacle);

 private:
  void SplitOne(Block& block, size_t from);

  const std::shared_ptr<Block::File> file_ = std::make_shared<Block::File>();
  std::unique_ptr<Splitter> splitter_;  // Where a record is more than its text.
  std::shared_ptr<const Layout> layout_;
};

}  // namespace millrace
