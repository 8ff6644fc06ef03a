#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "engine/component.h"
#include "format/packing/codec.h"
#include "format/writer.h"

namespace millrace {

struct FileSinkOptions {
  enum class Mode {
    kAppend,    // To a file that grows.
    kPerInput,  // To a file for each input, which appears when whole. It never replaces another.
    kRolled,    // Likewise, to a series of files that are cut by size, count or time.
  };

  Mode mode = Mode::kAppend;
  Location folder;
  std::function<std::string(const FileFacts& file, uint64_t part)> name;  // Below `folder`. Parts count from 1.
  bool name_uses_file = false;  // If so, output is cut wherever the name changes.

  // If set, it is asked for each batch, and comes before `name`. Appending moves on when it changes. Rolled files have
  // a series for each answer, and those are open side by side. Not with `whole_files`.
  std::function<std::string(const FileFacts& file)> prefix;

  WriteOptions write;
  std::optional<Codec> compression;  // Any but zlib.
  bool whole_files = false;          // `commit: file`.

  // Makes the file even if no record comes. An appended local file is then written in place, which is fastest;
  // otherwise each commit's bytes wait in the spool until it has succeeded.
  bool create_empty = true;

  uint64_t roll_size = UINT64_MAX;  // Before compression.
  uint64_t roll_records = UINT64_MAX;
  Duration roll_every = Duration::max();
  Duration roll_idle = Duration::max();

  bool makes_copies() const { return mode == Mode::kPerInput && write.format == OutputFormat::kBytes; }
};

SinkPlan PlanFileSink(FileSinkOptions options);

// Writes to a path for which IsStream holds. It cannot take bytes back, so it is at least once.
SinkPlan PlanStreamSink(std::string path, WriteOptions write, std::optional<Codec> compression = {});

// The options for a format's name, or failing that a path's extension. Nothing if neither tells.
std::optional<WriteOptions> WriteOptionsFor(std::string_view format, std::string_view path);

// The compression that a path's extension asks for. Bytes that go to "a.csv.gz" are a copy of such a file, and get
// none.
std::optional<Codec> CompressionFor(const WriteOptions& write, std::string_view path);

const SinkComponent& FileSinkComponent();

}  // namespace millrace
