#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace millrace {

// CRC-64/XZ of `bytes`, continued from the checksum of what came before them. Unlike a hash with inner state, the
// value is all that a checkpoint must keep in order to go on.
uint64_t Checksum(std::string_view bytes, uint64_t before = 0);

// By OpenSSL's name for the algorithm. Empty if OpenSSL withholds it, as it does MD5 in FIPS mode.
std::string HexDigest(const char* algorithm, std::string_view bytes);

// Sixteen hexadecimal digits.
std::string Hex(uint64_t value);

// A name that no other run or machine will come up with.
std::string RandomToken();

}  // namespace millrace
