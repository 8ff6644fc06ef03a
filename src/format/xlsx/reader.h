#pragma once

#include <memory>
#include <string>

#include "format/block.h"
#include "format/read_options.h"
#include "format/reader.h"

namespace millrace {

// What BlockReader does, for a sheet.
//
// A row depends on parts all over the file, so no offset can stand for it. The first blocks therefore have no records,
// and only go through the file's bytes: that finds its size, and makes the checkpoint one of this very content. The
// blocks after those stay at the last byte and count the sheet's rows as their lines. Their text is as in layout.h.
class XlsxReader {
 public:
  XlsxReader(const ReadOptions& options, std::string name, ByteSource& source, Position from, BlockLimits limits);
  ~XlsxReader();

  void Next(Block& block);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
