#include "sources/folder_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <utility>

namespace millrace {

void FolderWatch::Add(const std::string& folder, const std::string& prefix) {
  if (!events_) events_ = Descriptor(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  const uint32_t mask =
      IN_MOVED_TO | IN_CREATE | (every_write_ ? IN_MODIFY | IN_MOVED_FROM | IN_DELETE : IN_CLOSE_WRITE);
  prefixes_[inotify_add_watch(events_.get(), folder.c_str(), mask)] = prefix;
}

bool FolderWatch::Await(Duration duration, const Stop& stop) {
  stop.Sleep(duration, events_.get());
  return Drain();
}

std::optional<std::set<std::string>> FolderWatch::TakeWritten() {
  Drain();
  return std::exchange(written_, std::set<std::string>());
}

bool FolderWatch::Drain() {
  bool heard = false;
  alignas(inotify_event) std::array<char, 16 << 10> buffer;
  for (ssize_t size = 0; events_ && (size = read(events_.get(), buffer.data(), buffer.size())) > 0;) {
    for (const char* next = buffer.data(); next < buffer.data() + size;) {
      const auto* event = reinterpret_cast<const inotify_event*>(next);
      heard |= every_write_ || event->mask != IN_CREATE;  // A file that has only been created is still being written.
      if (event->mask != IN_MODIFY) written_.reset();
      if (written_) written_->insert(prefixes_[event->wd] + event->name);
      if (event->mask == IN_IGNORED) prefixes_.erase(event->wd);
      next += sizeof(inotify_event) + event->len;
    }
    if (heard && static_cast<size_t>(size) < buffer.size() / 2) break;  // A busy writer must not keep us here.
  }
  return heard;
}

}  // namespace millrace
