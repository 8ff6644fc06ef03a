#include "storage/descriptor.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/error.h"

namespace millrace {

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

std::pair<Descriptor, Descriptor> SocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw SystemError(errno, "make", "a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

size_t ReadSome(int fd, std::span<char> into, std::string_view what) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(fd, into.data(), into.size()));
  if (count < 0) throw SystemError(errno, "read", what);
  return static_cast<size_t>(count);
}

void WriteAll(int fd, std::string_view bytes, std::string_view what) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (count < 0) throw SystemError(errno, "write", what);
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

}  // namespace millrace
