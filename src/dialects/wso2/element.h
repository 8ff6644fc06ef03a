#pragma once

#include <string>
#include <string_view>

#include "base/log.h"
#include "xml/element.h"

namespace millrace::wso2 {

// "file:line".
inline std::string Describe(const Place& place) {
  return place.file ? fmt::format("{}:{}", place.file->name, place.line) : "";
}

// For what WSO2 lets pass but a user would want to know.
inline void Warn(const Place& place, std::string_view message) { LogWarning("{}: {}", Describe(place), message); }

}  // namespace millrace::wso2
