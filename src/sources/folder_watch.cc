#include "sources/folder_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>

namespace millrace {

void FolderWatch::Add(const std::string& folder) {
  if (!events_) events_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  inotify_add_watch(events_.get(), folder.c_str(), IN_CLOSE_WRITE | IN_MOVED_TO | IN_CREATE);
}

bool FolderWatch::Await(Duration duration, const Stop& stop) {
  stop.Sleep(duration, events_.get());
  bool heard = false;
  alignas(inotify_event) std::array<char, 16 << 10> buffer;
  for (ssize_t size = 0; events_ && (size = read(events_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(next);
      heard |= event->mask != IN_CREATE;  // A file that has only been created is still being written.
      next += sizeof(inotify_event) + event->len;
    }
  }
  return heard;
}

}  // namespace millrace
