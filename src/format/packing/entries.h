#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "format/packing/content.h"

namespace millrace {

// Whether a file of this name that starts so is a zip or a tar. A spreadsheet is not, though it is kept in a zip.
bool IsArchive(std::string_view name, std::string_view head);
bool IsNamedAsArchive(std::string_view name);

// The entries of one zip, tar, 7z or rar, just as it lists them. They count from 1, and can be read in any order, but
// going back means starting from the top. A fault of the archive is thrown as Fault::kBadFile.
class Entries {
 public:
  struct Header {
    enum class Kind { kFile, kFolder, kOther };

    std::string name;  // Not to be trusted.
    Kind kind = Kind::kFile;
    std::optional<uint64_t> size;
    WallTime modified;
    bool has_password = false;
  };

  // With `size`, seeking in `content` is cheap, and a zip is read by its directory. A 7z needs that.
  Entries(Content& content, std::optional<uint64_t> size, const Allowance& allowance);
  ~Entries();

  std::optional<Header> HeaderOf(uint64_t entry);  // Nothing past the last.
  size_t Read(uint64_t entry, uint64_t offset, std::span<char> into);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace
