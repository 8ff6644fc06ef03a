#include "sources/special_files.h"

#include <filesystem>

namespace millrace {

std::vector<SpecialFile> ListSpecialFiles(const std::string& folder) {
  std::vector<SpecialFile> files;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->is_regular_file(error)) continue;  // Which the listing has told, so most entries cost no more.
    const bool is_link = entry->is_symlink(error);
    std::string name = entry->path().filename();
    if (entry->is_other(error)) {
      files.push_back({std::move(name), "it is a pipe, a socket or a device, and not a file"});
    } else if (is_link && entry->is_directory(error)) {
      files.push_back({std::move(name), "it is a link to a folder, which is not followed", true});
    } else if (is_link && !entry->exists(error)) {
      files.push_back({std::move(name), "it is a link whose target is missing or out of reach"});
    }
  }
  return files;
}

}  // namespace millrace
