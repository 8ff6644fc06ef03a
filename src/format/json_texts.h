#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "format/writer.h"

namespace millrace {

// The JSON of each selected record of a batch. The writer of JSON Lines makes it far faster than Batch::Record would.
class JsonTexts {
 public:
  // Replaces those of the last batch.
  void Encode(const Batch& batch) {
    std::vector<RowError> none;  // JSON holds any record.
    lines_.Clear();
    millrace::Encode(batch, {}, {.format = OutputFormat::kJsonLines}, lines_, none);
  }

  // By place in the selection.
  std::string_view operator[](size_t place) const {
    const std::string_view line = lines_.Record(place);
    return line.substr(0, line.size() - 1);
  }

 private:
  Encoded lines_;
};

}  // namespace millrace
