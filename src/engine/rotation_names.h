#pragma once

// What the name of a file alone tells of its rotation.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "storage/storage.h"

namespace millrace {

// "a.log" for "a.log.1", "a.log-20250304" or "a.log.old". Any other name as it is.
std::string_view WithoutRotationSuffix(std::string_view name);

// Sorts the rotations of a file from the oldest: by time, and within one tick of the clock "a.log.2" before "a.log.1".
std::pair<WallTime, int64_t> RotationOrder(std::string_view name, const FileStat& stat);

bool IsCompressedName(std::string_view name);

// The name that it would have had before a rotation: "a.log" for "a.log.1" and for "a-2025-03-04.log".
std::string Unrotated(std::string_view name);

// As "data_2.txt" is beside "data.txt". The tools that copy logs count after a dot, or else give a date.
bool IsNumberedSibling(std::string_view name, std::string_view origin);

}  // namespace millrace
