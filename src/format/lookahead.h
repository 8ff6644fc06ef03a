#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"

namespace millrace {

// Bytes that are read once from front to back, with a view of what comes next.
class Lookahead {
 public:
  using Source = std::function<size_t(std::span<char> into)>;  // As Read. Dropped at its end.

  explicit Lookahead(Source source) : source_(std::move(source)) {}

  // Returns 0 only at the end.
  size_t Read(std::span<char> into);

  // What comes next: at least `count` bytes unless the stream ends first. Valid until the next call that reads, and
  // padded if it is from a source.
  std::string_view Peek(size_t count = 1);
  void Skip(size_t count) { ahead_.remove_prefix(count); }  // Of what was peeked at.

  // Gives `take` all the rest, piece by piece.
  void Drain(const std::function<void(std::string_view bytes)>& take);

  // Throws Fault::kBadRecord past 2 GiB.
  std::string ReadAll();

  // For a source that is about to become invalid. Reading on is then an error.
  void Expire();

 protected:
  explicit Lookahead(const std::string& all) : ahead_(all) {}

 private:
  size_t Pull(std::span<char> into);

  Source source_;
  std::unique_ptr<Buffer> buffer_;
  std::string_view ahead_;
};

}  // namespace millrace
