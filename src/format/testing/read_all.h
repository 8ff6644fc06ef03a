#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "format/reader.h"

namespace millrace {

// How a test reads a file. None of it may change the records.
struct ReadPlan {
  BlockLimits limits;
  size_t read_size = SIZE_MAX;  // The most that the source gives at once.
  bool restart = false;         // A new reader for each block, from the position alone.
  Position from;
};

struct ReadResult {
  // Each record as JSON, or "!" and the reason if it was rejected. Last, if the file failed, "!!" and the error.
  std::vector<std::string> records;
  std::vector<SourceRecord> sources;  // One for each record.
  Position end;

  // The records, one a line; optionally each with its number, line, offset and raw text.
  std::string Show(bool with_sources = false) const;
};

// Reads `bytes` as a file called "file", and checks that the blocks tile it and keep to the limits.
ReadResult ReadAll(std::string_view bytes, const ReadOptions& options, const ReadPlan& plan = {});

// From the YAML of a `read:` section. Throws if that has mistakes.
ReadOptions OptionsOf(std::string_view yaml);

// Expects the same records with every kernel, at every block size up to the file's, and after resuming at each block.
void ExpectSameHoweverRead(std::string_view bytes, const ReadOptions& options);

}  // namespace millrace
