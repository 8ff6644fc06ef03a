#pragma once

#include <string>
#include <vector>

namespace millrace {

// What the user should know about the top of a CSV file.
struct CsvNotes {
  std::vector<std::string> found;   // What was worked out, for the record.
  std::vector<std::string> doubts;  // Signs that the file is not being read as it was meant.
};

}  // namespace millrace
