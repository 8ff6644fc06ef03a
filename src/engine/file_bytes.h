#pragma once

#include <memory>
#include <optional>
#include <string>

#include "format/reader.h"
#include "storage/storage.h"

namespace millrace {

// The first bytes of a file at one moment, by which a later truncation is noticed although nothing has been read.
struct Glimpse {
  size_t size = 0;
  uint64_t checksum = 0;

  static Glimpse Of(const Location& file, size_t most);
  bool Fits(const Location& file) const { return size == 0 || Of(file, size) == *this; }
  bool operator==(const Glimpse&) const = default;
};

// An input file on its storage, which someone else may be writing to.
class FileBytes final : public ByteSource {
 public:
  // Opens a whole file, which must stay as `stat` says.
  FileBytes(std::string name, Location location, FileStat stat, uint64_t offset);

  // Opens a growing file, to be read up to the size in `stat`. `before` is what it must hold just before `offset`.
  FileBytes(std::string name, Location location, FileStat stat, uint64_t offset, std::string_view before,
            Glimpse top = {});

  size_t Read(uint64_t offset, std::span<char> into) override;
  bool grows() const override { return anchor_.has_value(); }

  // Throws Fault::kChanged if what was read may be half of a record, or the halves of two. A file on a server is
  // looked at once a second, and at its end.
  void RequireUnchanged(bool at_end);

 private:
  // Bytes around the start of the stretch, which a file that was truncated and written again is unlikely to have.
  struct Anchor {
    uint64_t offset;
    std::string bytes;
  };

  Error Changed() const;

  const std::string name_;
  const Location location_;
  const FileStat stat_;
  std::optional<Anchor> anchor_;
  Glimpse top_;
  std::unique_ptr<InputStream> stream_;
  uint64_t offset_;
  Instant next_look_ = Now() + std::chrono::seconds(1);
};

// Whether the storage can tell that these are two different files, whatever they hold.
bool IsAnotherFile(const FileStat& a, const FileStat& b);

}  // namespace millrace
