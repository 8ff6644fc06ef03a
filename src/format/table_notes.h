#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "base/text.h"

namespace millrace {

// What the user should know about the top of a CSV file or a sheet.
struct TableNotes {
  void Log(std::string_view file) const {
    if (!found.empty()) LogInfo("{}: {}", file, Join({found.begin(), found.end()}, "; "));
    for (const std::string& doubt : doubts) LogWarning("{}: {}", file, doubt);
  }

  std::vector<std::string> found;   // What was worked out, for the record.
  std::vector<std::string> doubts;  // Signs that the file is not being read as it was meant.
};

}  // namespace millrace
