#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "dialects/wso2/inbound/parameters.h"
#include "format/read_options.h"

namespace millrace::wso2 {

// How files are cut into units, each of which is one message.
struct Reading {
  enum class Mode { kEntireFile, kRecord, kChunk };

  static constexpr uint64_t kLargestEntireFile = 256 << 20;

  Mode mode = Mode::kEntireFile;
  ReadOptions options;
  size_t unit_records = 1;
  size_t parallelism = 1;
  std::string output_property;  // Empty: the unit is the body.
  bool repeats_header = false;  // In each CSV body.
  std::string content_type;     // Of an entire file. Empty: found from the file.

  bool is_streaming() const { return mode != Mode::kEntireFile; }
};

Reading ReadingOf(const Parameters& parameters);

}  // namespace millrace::wso2
