#pragma once

#include <span>
#include <string_view>
#include <utility>

namespace millrace {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.Release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  int Release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// Two connected stream sockets.
std::pair<Descriptor, Descriptor> SocketPair();

// Both ride out interruptions, and name `what` in their errors.
size_t ReadSome(int fd, std::span<char> into, std::string_view what);
void WriteAll(int fd, std::string_view bytes, std::string_view what);

}  // namespace millrace
