#include "base/checksum.h"

#include <fmt/core.h>
#include <isa-l/crc64.h>
#include <openssl/evp.h>
#include <sys/random.h>

#include "base/bytes.h"
#include "base/error.h"

namespace millrace {

uint64_t Checksum(std::string_view bytes, uint64_t before) {
  return crc64_ecma_refl(before, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

std::string HexDigest(const char* algorithm, std::string_view bytes) {
  std::string digest(EVP_MAX_MD_SIZE, '\0');
  size_t size = 0;
  EVP_Q_digest(nullptr, algorithm, nullptr, bytes.data(), bytes.size(), reinterpret_cast<unsigned char*>(digest.data()),
               &size);
  return HexDigits(digest.substr(0, size));
}

std::string Hex(uint64_t value) { return fmt::format("{:016x}", value); }

std::string RandomToken() {
  uint64_t bits = 0;
  MILLRACE_CHECK(getrandom(&bits, sizeof bits, 0) == sizeof bits);
  return Hex(bits);
}

}  // namespace millrace
