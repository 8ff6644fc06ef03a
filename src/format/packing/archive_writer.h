#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/buffer.h"

struct archive;

namespace millrace {

// Makes a tar or a zip from front to back. Each call appends to `out` the bytes that are ready.
class ArchiveWriter {
 public:
  enum class Kind { kTar, kZip };

  explicit ArchiveWriter(Kind kind);
  ArchiveWriter(const ArchiveWriter&) = delete;

  // Throws Fault::kBadRecord if no file can have that name.
  void Add(const std::string& name, std::string_view content, Buffer& out);
  void Finish(Buffer& out);

 private:
  void Check(int64_t result) const;
  void HandOver(Buffer& out);

  Buffer ready_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace millrace
