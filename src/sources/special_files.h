#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// What Storage::List leaves out, because it is neither a folder nor a file nor a link to a file.
struct SpecialFile {
  std::string name;
  std::string_view why;  // It is not read.
  bool leads_to_folder = false;
};

// Those directly in a local folder. None if it cannot be listed.
std::vector<SpecialFile> ListSpecialFiles(const std::string& folder);

}  // namespace millrace
