#include "base/checksum.h"

#include <fmt/core.h>
#include <isa-l/crc64.h>
#include <sys/random.h>

#include "base/error.h"

namespace millrace {

uint64_t Checksum(std::string_view bytes, uint64_t before) {
  return crc64_ecma_refl(before, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::string Hex(uint64_t value) { return fmt::format("{:016x}", value); }

std::string RandomToken() {
  uint64_t bits = 0;
  MILLRACE_CHECK(getrandom(&bits, sizeof bits, 0) == sizeof bits);
  return Hex(bits);
}

}  // namespace millrace
