#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace millrace {

// Bytes that may be read, though they mean nothing, past the end of anything held by a Buffer or an Arena.
// They let vector code load whole registers with no special case for the tail.
inline constexpr size_t kPadding = 64;

// A growable run of bytes, padded, that keeps its memory when cleared and never zeroes it.
class Buffer {
 public:
  Buffer() { Grow(0); }

  char* data() { return bytes_.get(); }
  const char* data() const { return bytes_.get(); }
  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  bool empty() const { return size_ == 0; }
  std::string_view view() const { return {data(), size_}; }

  // Returns the end, with room to write `count` bytes and the padding. Follow with Extend or Resize.
  char* Room(size_t count) {
    if (count > capacity_ - size_) Grow(size_ + count);
    return data() + size_;
  }
  void Extend(size_t count) { size_ += count; }
  void Resize(size_t size) { size_ = size; }  // At most the capacity.
  void Clear() { size_ = 0; }

  // Clears, and gives the memory back if one huge record made it grow past `limit`.
  void ClearAndTrim(size_t limit);

  void Append(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(Room(bytes.size()), bytes.data(), bytes.size());
    size_ += bytes.size();
  }
  void Append(char byte) {
    *Room(1) = byte;
    ++size_;
  }

 private:
  struct Free {
    void operator()(char* bytes) const;
  };

  void Grow(size_t needed);

  std::unique_ptr<char, Free> bytes_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Memory for everything made from one batch of input: padded, never moved, and all freed at once for reuse.
class Arena {
 public:
  // Uninitialised.
  char* Allocate(size_t count) {
    if (count >= left_) return AllocateInNextPage(count);
    left_ -= count;
    return std::exchange(next_, next_ + count);
  }

  // Uninitialised.
  template <typename T>
  T* AllocateArray(size_t count) {
    static_assert(std::is_trivially_copyable_v<T>);
    size_t space = count * sizeof(T) + alignof(T);
    void* start = Allocate(space);
    return static_cast<T*>(std::align(alignof(T), count * sizeof(T), start, space));
  }

  std::string_view Copy(std::string_view text) {
    char* copy = Allocate(text.size());
    text.copy(copy, text.size());
    return {copy, text.size()};
  }

  void Reset();

 private:
  char* AllocateInNextPage(size_t count);

  std::vector<Buffer> pages_;
  std::vector<Buffer> oversized_;
  size_t pages_used_ = 0;
  char* next_ = nullptr;
  size_t left_ = 0;
};

}  // namespace millrace
