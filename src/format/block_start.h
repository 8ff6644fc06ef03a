#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "data/value.h"
#include "format/drift.h"
#include "format/read_options.h"

namespace millrace {

// The layout of a block of a document, which also knows where the splitter stood at its start. A file that fails goes
// on from its last good record once it has been mended or completed, and the place in the document at that byte is
// found by splitting up to it again.
//
// A `DocumentSplitter` is made from the options and what one has saved. Its Replay(text, from, to) goes over text that
// has been split before.
template <typename DocumentSplitter, typename Base = KeyedLayout>
class BlockStart final : public Base {
 public:
  // `saved` is the place at byte `from` of the block's text.
  BlockStart(std::shared_ptr<const ReadOptions> read_options, std::shared_ptr<const DriftWatch> key_watch, Value saved,
             size_t from)
      : options_(std::move(read_options)), saved_(std::move(saved)), from_(from) {
    this->watch = std::move(key_watch);
  }

  std::optional<Value> SavedAt(const Block& block, size_t at) const override {
    DocumentSplitter splitter(options_, saved_);
    splitter.Replay(block.text.view(), from_, at);
    return splitter.Save();
  }

 private:
  const std::shared_ptr<const ReadOptions> options_;
  const Value saved_;
  const size_t from_;
};

}  // namespace millrace
