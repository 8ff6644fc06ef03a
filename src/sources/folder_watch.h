#pragma once

#include <string>

#include "base/stop.h"
#include "storage/descriptor.h"

namespace millrace {

// Hears of new files in local folders through inotify. It only shortens waits: where it hears nothing, as on a network
// mount or past the system's limit on watches, polling finds the files.
class FolderWatch {
 public:
  // Adding a folder again does no harm.
  void Add(const std::string& folder);

  // Sleeps for `duration` at most, and returns whether a file has been written or moved in.
  bool Await(Duration duration, const Stop& stop);

 private:
  Descriptor events_;
};

}  // namespace millrace
