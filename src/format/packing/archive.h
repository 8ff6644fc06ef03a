#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "format/packing/entries.h"

namespace millrace {

// A file in an archive.
struct Member {
  // The archive's name, a slash, and a path that cannot lead out of it. No two are the same.
  std::string name;
  uint64_t size = 0;  // Unpacked.
  WallTime modified;
  bool is_encrypted = false;
  std::weak_ptr<ByteSource> content;  // Unpacked and verified. It lasts until the next member.
  std::optional<Error> fault;         // In place of the content.
};

// Goes through the files in a zip or a tar, and in the archives among them, within the limits.
class Archive {
 public:
  // `size` is that of `content`, if seeking in it is cheap.
  Archive(std::string name, Content& content, std::optional<uint64_t> size, const Allowance& allowance);
  ~Archive();

  // Nothing after the last. Throws Fault::kBadFile if no more can be reached.
  std::optional<Member> Next();

 private:
  class Opened;
  struct Level;

  void Enter(std::string name, std::shared_ptr<Opened> opened, Content& content, std::optional<uint64_t> size);
  void Count(uint64_t size);
  bool IsWanted(const std::string& name) const;
  std::string Unique(const std::string& name);
  std::optional<Member> Open(std::string name, const Entries::Header& header);

  const std::string name_;
  const Allowance& allowance_;
  const bool is_sized_;
  std::vector<std::unique_ptr<Level>> levels_;  // The archives that are open, outermost first.
  std::shared_ptr<Opened> member_;
  std::unordered_map<uint64_t, int> names_;  // How often each has come, by checksum.
  uint64_t entries_ = 0;
  uint64_t unpacked_ = 0;
  bool any_wanted_ = false;
  std::string unwanted_;  // An example.
};

}  // namespace millrace
