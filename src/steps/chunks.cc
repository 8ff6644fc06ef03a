#include "steps/chunks.h"

#include "config/common_options.h"

namespace millrace {

size_t ReadChunkSize(const Settings& settings) {
  return settings.Has("chunk") ? ReadCount(settings, "chunk", 100'000) : 0;
}

std::vector<std::span<const Row>> SplitIntoChunks(const Batch& batch, const RecordContext& context, size_t size) {
  const std::span<const Row> rows = batch.selection();
  const auto chunk_of = [&](size_t at) { return (context.RecordNumber(batch.origin(rows[at])) + size - 1) / size; };
  std::vector<std::span<const Row>> chunks;
  for (size_t start = 0; start < rows.size(); start += chunks.back().size()) {
    size_t end = start + 1;
    const uint64_t chunk = size > 1 ? chunk_of(start) : 0;
    while (end < rows.size() && end - start < size && chunk_of(end) == chunk) ++end;
    chunks.push_back(rows.subspan(start, end - start));
  }
  return chunks;
}

}  // namespace millrace
