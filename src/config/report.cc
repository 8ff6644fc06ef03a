#include "config/report.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/log.h"

namespace millrace {

std::string FileAndLine(const Place& place) {
  return place.file ? fmt::format("{}:{}", place.file->name, place.line) : "";
}

void WarnAt(const Place& place, std::string_view message) { LogWarning("{}: {}", FileAndLine(place), message); }

void Reporting(const Place& place, Problems& problems, const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& error) {
    problems.Add(place, error.what(), error.hint());
  }
}

}  // namespace millrace
