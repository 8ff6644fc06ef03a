#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace millrace {

// Finds where one JSON value ends, by its quotes and brackets alone. What lies between them is not checked.
class JsonEndFinder {
 public:
  static constexpr size_t kUnfinished = 0;
  static constexpr size_t kTooDeep = SIZE_MAX;

  // The length of the object, array or string that `padded` starts with. After kUnfinished, a call with more of the
  // same text goes on where this one stopped; after any other answer, the finder is ready for another value.
  size_t Find(std::string_view padded, size_t max_depth);

  // What one stride of 64 bytes leaves for the next.
  struct Carry {
    size_t scanned = 0;
    size_t depth = 0;
    uint64_t in_string = 0;  // All ones or none.
    uint64_t escaped = 0;    // One if the next byte follows a backslash that escapes it.
  };

 private:
  Carry carry_;
};

}  // namespace millrace
