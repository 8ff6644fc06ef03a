#include "base/packing.h"

#include "base/error.h"

namespace millrace {

// LEB128: seven bits to a byte, lowest first, with the top bit set on all but the last.
Packer& Packer::Number(uint64_t number) {
  for (; number >= 0x80; number >>= 7) packed += static_cast<char>(number | 0x80);
  packed += static_cast<char>(number);
  return *this;
}

Packer& Packer::Bytes(std::string_view bytes) {
  Number(bytes.size()).packed += bytes;
  return *this;
}

uint64_t Unpacker::Number() {
  uint64_t number = 0;
  for (unsigned shift = 0;; shift = (shift + 7) % 64) {
    const auto byte = static_cast<unsigned char>(Take(1)[0]);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
}

std::string_view Unpacker::Bytes() { return Take(Number()); }

std::string_view Unpacker::Take(uint64_t count) {
  if (count > rest_.size()) throw Error(Fault::kCorrupt, "a saved record is cut short");
  const std::string_view taken = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return taken;
}

}  // namespace millrace
