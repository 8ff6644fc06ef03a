#pragma once

#include <functional>
#include <memory>

#include "format/lookahead.h"
#include "format/splitter.h"
#include "format/writer.h"

namespace millrace::circuit {

// How the records of a stream of UTF-8 become runs.
struct RecordReading {
  InputFormat format;
  std::unique_ptr<Splitter> splitter;

  // Sees each block in order, before it is parsed, and may change its list of records. Optional.
  std::function<void(Block& block)> inspect;

  // Appends the rows to `out`, each followed by a line feed. Called on any thread.
  std::function<void(Batch& batch, Encoded& out)> encode;

  // Gets the runs in order, on the calling thread.
  std::function<void(const Encoded& run)> take;
};

// Takes whatever the stream has ready, so that a record is not kept waiting for the next. While a stream fills whole
// blocks, they are parsed on other cores. The first bad record ends it, with Fault::kBadFile and its line.
void ReadRecords(Lookahead& input, const RecordReading& reading);

}  // namespace millrace::circuit
