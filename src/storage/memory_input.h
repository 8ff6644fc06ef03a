#pragma once

#include <string_view>

#include "storage/storage.h"

namespace millrace {

// Reads bytes that outlive it.
class MemoryInput final : public InputStream {
 public:
  explicit MemoryInput(std::string_view bytes) : bytes_(bytes) {}

  size_t Read(std::span<char> into) override {
    const size_t count = bytes_.copy(into.data(), into.size());
    bytes_.remove_prefix(count);
    return count;
  }

 private:
  std::string_view bytes_;
};

}  // namespace millrace
