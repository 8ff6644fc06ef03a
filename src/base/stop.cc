#include "base/stop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"

namespace millrace {

Stop::Stop() : event_(eventfd(0, EFD_CLOEXEC)) {
  if (event_ < 0) throw SystemError(errno, "create", "an event descriptor");
}

Stop::~Stop() { close(event_); }

void Stop::Request() {
  requested_ = true;
  eventfd_write(event_, 1);
}

bool Stop::Sleep(Duration duration, int wake_on) const {
  const Instant deadline = Now() + std::min<Duration>(duration, Instant::max() - Now() - std::chrono::hours(1));
  std::array<pollfd, 2> watched{{{event_, POLLIN, 0}, {wake_on, POLLIN, 0}}};
  for (;;) {
    const int64_t left = std::max(Duration(deadline - Now()), Duration::zero()).count();
    const timespec timeout{left / 1'000'000'000, left % 1'000'000'000};
    if (ppoll(watched.data(), watched.size(), &timeout, nullptr) >= 0 || errno != EINTR) return !requested();
  }
}

}  // namespace millrace
