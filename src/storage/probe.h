#pragma once

#include <string>
#include <vector>

#include "storage/storage.h"

namespace millrace {

// What a flow will do in a folder.
struct Access {
  bool read = false;   // List it and read its files.
  bool write = false;  // Create, rename and remove files.
};

struct ProbeResult {
  std::string action;   // "log in", "list", "read", "create", "rename" or "remove".
  std::string failure;  // The error with its hint, or empty if it worked.
};

// Tries the login and each permission, and returns what was tried, in order. What depends on a failed action is left
// out. Writing is tried with a hidden scratch file, in the nearest parent if the folder does not exist yet; no other
// file is changed. A `location` that is a file stands for itself when reading and for its folder when writing.
std::vector<ProbeResult> Probe(const Location& location, Access access);

}  // namespace millrace
