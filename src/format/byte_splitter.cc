#include <algorithm>

#include "format/flowfile.h"
#include "format/splitter.h"

namespace millrace {
namespace {

class ByteSplitter : public Splitter {
 public:
  explicit ByteSplitter(size_t chunk_size) : chunk_size_(chunk_size) {}

  size_t Split(Block& block, size_t from, bool at_end, size_t limit) override {
    // An empty file is one empty chunk, or no receiver would hear of it.
    if (at_end && block.text.empty() && block.start.offset == 0 && block.start.records == 0) {
      block.records.push_back({0, 0});
    }
    while (from < block.text.size() && block.records.size() < limit) {
      const size_t size = std::min(chunk_size_, block.text.size() - from);
      if (size < chunk_size_ && !at_end) break;
      block.records.push_back({static_cast<uint32_t>(from), static_cast<uint32_t>(from + size)});
      from += size;
    }
    return from;
  }

  Value Save() const override { return {}; }

 private:
  size_t chunk_size_;
};

}  // namespace

std::unique_ptr<Splitter> MakeByteSplitter(const ReadOptions& options) {
  if (options.delimiter == kFlowFileMagic) return MakeFlowFileSplitter(options);
  return std::make_unique<ByteSplitter>(options.chunk_size);
}

}  // namespace millrace
