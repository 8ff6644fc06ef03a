#include "engine/scratch.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/checksum.h"

namespace millrace {
namespace {

int64_t EpochOf(const Lane* lane) { return lane != nullptr ? lane->epoch() : 0; }

}  // namespace

std::string ScratchPrefix(const std::string& token, const Lane* lane) {
  return fmt::format(".millrace-{}-{}-", token, lane != nullptr ? lane->number() : 0);
}

std::string NewScratchName(const std::string& prefix, const Lane* lane) {
  return fmt::format("{}{}-{}.tmp", prefix, EpochOf(lane), RandomToken());
}

void RemoveLeftovers(const Location& folder, const std::string& prefix, const Lane* lane,
                     const std::set<std::string>& keep) {
  if (!folder.storage->Stat(folder.path)) return;
  for (const FileStat& file : folder.storage->List(folder.path)) {
    if (!file.name.starts_with(prefix) || keep.contains(file.name)) continue;
    const int64_t epoch = std::strtoll(file.name.c_str() + prefix.size(), nullptr, 10);
    if (epoch <= EpochOf(lane)) folder.storage->Remove((folder / file.name).path);
  }
}

}  // namespace millrace
