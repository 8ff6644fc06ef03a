#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/sink.h"

namespace millrace {

// One kind of file that rejects are appended to, for each input that has any.
struct RejectFile {
  Location folder;
  std::function<std::string(const FileFacts& file, int number)> name;                    // Below `folder`.
  std::function<void(const FileFacts& file, const Reject& reject, Buffer& out)> encode;  // May write nothing.

  // Each input takes the first number, from 1, whose name is free. If not, the number is always 1.
  bool numbered = true;
};

// FOLDER/<name>.rejects.jsonl, then FOLDER/<name>.2.rejects.jsonl: a JSON object for each record.
RejectFile NativeRejectFile(Location folder);

// Lines without a "version" are older than 1, and lack "replay".
inline constexpr int64_t kRejectFormat = 1;

// One line of such a file.
struct RejectLine {
  std::string file;
  SourceRecord record;
  std::string node;
  std::string reason;
  Value replay;  // As TracedRecord had it.
};

// Throws Fault::kBadRecord if it is not one, or is from a later release.
RejectLine ParseRejectLine(std::string_view line);

// Each file gets every reject, exactly once.
std::unique_ptr<RejectSink> MakeRejectFiles(const std::vector<RejectFile>& files);

// The native lines, on an open descriptor.
std::unique_ptr<RejectSink> MakeRejectStream(int descriptor);

}  // namespace millrace
