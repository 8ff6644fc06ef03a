#include "base/buffer.h"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace millrace {
namespace {

constexpr size_t kPageSize = 256 << 10;

}  // namespace

void Buffer::Free::operator()(char* bytes) const { std::free(bytes); }

void Buffer::Grow(size_t needed) {
  // realloc moves a large block by remapping it, so growing to a huge record never holds two copies.
  const size_t capacity = std::max(needed, capacity_ + capacity_ / 2);
  char* old = bytes_.release();
  char* grown = static_cast<char*>(std::realloc(old, capacity + kPadding));
  bytes_.reset(grown != nullptr ? grown : old);
  if (grown == nullptr) throw std::bad_alloc();
  capacity_ = capacity;
}

void Buffer::ClearAndTrim(size_t limit) {
  if (capacity_ > limit) *this = Buffer();
  Clear();
}

char* Arena::AllocateInNextPage(size_t count) {
  if (count >= kPageSize) return oversized_.emplace_back().Room(count);
  if (pages_used_ == pages_.size()) pages_.emplace_back();
  char* page = pages_[pages_used_++].Room(kPageSize);
  next_ = page + count;
  left_ = kPageSize - count;
  return page;
}

void Arena::Reset() {
  constexpr size_t kPagesKept = 32;
  pages_.resize(std::min(pages_.size(), kPagesKept));
  oversized_.clear();
  pages_used_ = 0;
  left_ = 0;
}

}  // namespace millrace
