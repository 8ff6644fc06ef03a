#pragma once

// Numbers and runs of bytes, one after another, for what only millrace reads back.

#include <cstdint>
#include <string>
#include <string_view>

namespace millrace {

class Packer {
 public:
  Packer& Number(uint64_t number);
  Packer& Bytes(std::string_view bytes);

  std::string packed;
};

// Throws Fault::kCorrupt if the bytes run out.
class Unpacker {
 public:
  explicit Unpacker(std::string_view packed) : rest_(packed) {}

  bool empty() const { return rest_.empty(); }
  uint64_t Number();
  std::string_view Bytes();

 private:
  std::string_view Take(uint64_t count);

  std::string_view rest_;
};

}  // namespace millrace
