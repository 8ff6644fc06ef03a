#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "data/batch.h"

namespace millrace {

enum class OutputFormat {
  kJsonLines,
  kCsv,
  kText,   // A string as it is and anything else as JSON, a line each.
  kBytes,  // The same with no line ends, and bytes as they are.
};

std::optional<OutputFormat> OutputFormatNamed(std::string_view name);  // jsonl, csv, tsv, text, bytes.
std::optional<OutputFormat> OutputFormatOfPath(std::string_view path);

struct WriteOptions {
  OutputFormat format = OutputFormat::kJsonLines;

  // CSV.
  char delimiter = ',';
  bool header = true;
  bool escape_formulas = false;  // Keeps a spreadsheet from running text that starts with = + - @, a tab or a CR.
};

// Records as bytes.
struct Encoded {
  Buffer bytes;
  std::vector<uint32_t> ends;  // Where each record ends, so that output can be cut between any two.

  void EndRecord() { ends.push_back(static_cast<uint32_t>(bytes.size())); }

  std::string_view Record(size_t index) const {
    const size_t start = index == 0 ? 0 : ends[index - 1];
    return {bytes.data() + start, ends[index] - start};
  }

  void Clear() {
    bytes.ClearAndTrim(16 << 20);
    ends.clear();
  }
};

// The columns that a CSV file gets if this batch is its first: the fields of the first selected record. Empty if that
// is not an object, and for every other format.
std::vector<std::string> ColumnsOf(const Batch& batch, const WriteOptions& options);

// What a file with these columns starts with. Often nothing.
std::string EncodeHeader(const std::vector<std::string>& columns, const WriteOptions& options);

// Appends the selected records, in order. In CSV an object's fields go under `columns` by name and a missing one is
// empty. A record that does not fit them, or text with a line break in the text format, is not written but added to
// `refused`. Thread-safe, but it allocates from the batch's arena.
void Encode(const Batch& batch, const std::vector<std::string>& columns, const WriteOptions& options, Encoded& out,
            std::vector<RowError>& refused);

}  // namespace millrace
