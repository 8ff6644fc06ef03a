#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/stop.h"
#include "storage/descriptor.h"

namespace millrace {

// Hears of new files in local folders through inotify. It only shortens waits: where it hears nothing, as on a network
// mount or past the system's limit on watches, polling finds the files.
class FolderWatch {
 public:
  // With `every_write`, it also hears of files that are still open, and of those that go.
  explicit FolderWatch(bool every_write) : every_write_(every_write) {}

  // `prefix` comes before the names of its files. Adding a folder again does no harm.
  void Add(const std::string& folder, const std::string& prefix);

  // Sleeps for `duration` at most, and returns whether it has heard of anything.
  bool Await(Duration duration, const Stop& stop);

  // The files that were written to since the last call, or nothing if more than that has happened.
  std::optional<std::set<std::string>> TakeWritten();

 private:
  bool Drain();

  const bool every_write_;
  Descriptor events_;
  std::map<int, std::string> prefixes_;  // By watch.
  std::optional<std::set<std::string>> written_;
};

}  // namespace millrace
