#include "format/lookahead.h"

#include <cstdint>
#include <cstring>

#include "base/error.h"

namespace millrace {
namespace {

constexpr size_t kPiece = 64 << 10;
constexpr size_t kMostHeld = INT32_MAX;

}  // namespace

size_t Lookahead::Pull(std::span<char> into) {
  const size_t count = source_ ? source_(into) : 0;
  if (count == 0) source_ = nullptr;
  return count;
}

size_t Lookahead::Read(std::span<char> into) {
  if (ahead_.empty()) return Pull(into);
  const size_t count = ahead_.copy(into.data(), into.size());
  Skip(count);
  return count;
}

std::string_view Lookahead::Peek(size_t count) {
  if (ahead_.size() >= count || !source_) return ahead_;
  if (!buffer_) buffer_ = std::make_unique<Buffer>();
  if (!ahead_.empty()) std::memmove(buffer_->data(), ahead_.data(), ahead_.size());
  buffer_->Resize(ahead_.size());
  while (buffer_->size() < count && source_) {
    char* room = buffer_->Room(kPiece);
    ahead_ = buffer_->view();
    buffer_->Extend(Pull({room, kPiece}));
  }
  return ahead_ = buffer_->view();
}

void Lookahead::Drain(const std::function<void(std::string_view)>& take) {
  for (std::string_view bytes; !(bytes = Peek()).empty();) {
    Skip(bytes.size());
    take(bytes);
  }
}

std::string Lookahead::ReadAll() {
  std::string all;
  Drain([&](std::string_view bytes) {
    if (all.size() + bytes.size() > kMostHeld) {
      throw Error(Fault::kBadRecord, "a stream of over 2 GiB cannot be held as one value", "split it first");
    }
    all += bytes;
  });
  return all;
}

void Lookahead::Expire() {
  if (!source_) return;
  source_ = [](std::span<char>) -> size_t {
    throw Error(Fault::kBadRecord, "the stream has been closed",
                "read it in the node that follows the one which opens it");
  };
}

}  // namespace millrace
