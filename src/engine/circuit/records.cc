#include "engine/circuit/records.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <future>
#include <thread>

#include "base/utf8.h"
#include "engine/circuit/circuit.h"
#include "format/charset.h"
#include "format/reader.h"

namespace millrace::circuit {
namespace {

constexpr size_t kBlockBytes = 256 << 10;

// A block with all that is made from it.
struct Load {
  Block block;
  BlockParser parser;
  Arena arena;
  Batch batch;
  Encoded run;
  std::future<void> parsed;  // Last, so that it is waited for before the rest goes.
};

class Reader {
 public:
  Reader(Lookahead& input, const RecordReading& reading)
      : input_(input), reading_(reading), file_(std::make_shared<Block::File>(/*name=*/"", reading.format)) {}

  void Run() {
    static const size_t most_ahead = std::clamp(std::thread::hardware_concurrency(), 1U, 8U) + 1;
    while (!at_end_) {
      if (position_.offset > 0) HeedInterrupt();
      std::unique_ptr<Load> load = spare_ ? std::move(spare_) : std::make_unique<Load>();
      const bool is_full = Cut(load->block);
      load->parsed = std::async(is_full ? std::launch::async : std::launch::deferred, &Reader::Parse, this, load.get());
      loads_.push_back(std::move(load));
      while (loads_.size() >= (is_full ? most_ahead : 1)) Deliver();
    }
  }

 private:
  // Returns whether more can be expected at once.
  bool Cut(Block& block) {
    block.Clear();
    block.file = file_;
    block.start = position_;
    block.follows_cr = follows_cr_;
    block.text.Append(rest_);
    size_t done = 0;
    try {
      done = ReadAndSplit(block);
    } catch (const SplitError& error) {
      block.Fail(error.at(), error);
    } catch (const Error& error) {
      block.failure = error;
    }
    if (block.failure) done = block.records.empty() ? 0 : block.records.back().end;
    at_end_ = at_end_ || block.failure.has_value();
    const bool is_full = block.text.size() - rest_.size() >= kBlockBytes - 4;  // Short of a character at most.
    rest_ = at_end_ ? "" : block.text.view().substr(done);
    block.text.Resize(done);
    if (done > 0) follows_cr_ = block.text.view().back() == '\r';
    position_ = block.PositionOf(done);
    position_.context = "{}";
    block.end = position_;
    if (reading_.inspect) reading_.inspect(block);
    return is_full && !at_end_;
  }

  // Returns the first byte that is left over. A record that is longer than a block grows where it is, so that there is
  // only ever one copy of it.
  size_t ReadAndSplit(Block& block) {
    for (;; HeedInterrupt()) {
      ReadMore(block.text);
      const std::string_view text = block.text.view();
      size_t from = 0;
      if (position_.offset == 0 && text.starts_with(kByteOrderMark)) from = kByteOrderMark.size();
      if (follows_cr_ && text.starts_with('\n')) from = 1;
      const size_t done = reading_.splitter->Split(block, from, at_end_, SIZE_MAX / 2);
      if (done > from || at_end_ || text.size() < kBlockBytes) return done;
    }
  }

  // A splitter starts an unfinished record over each time. Growing a long one by a quarter keeps that linear, and reads
  // little past the size limit.
  void ReadMore(Buffer& text) {
    const size_t goal = text.size() < kBlockBytes ? 0 : text.size() + text.size() / 4;
    do {
      const size_t count = input_.Read({text.Room(kBlockBytes), kBlockBytes});
      text.Extend(count);
      at_end_ = count == 0;
    } while (!at_end_ && text.size() < goal);
  }

  void Parse(Load* load) const {
    load->arena.Reset();
    load->run.Clear();
    if (load->block.records.empty()) return;
    std::vector<RowError> bad;
    load->parser.Parse(load->block, load->arena, load->batch, bad);
    if (!bad.empty()) {
      std::erase_if(load->batch.selection(), [&](Row row) { return row >= bad[0].row; });
      load->block.Fail(load->block.records[bad[0].row].begin, Error(Fault::kBadFile, bad[0].reason));
    }
    if (!load->batch.selection().empty()) reading_.encode(load->batch, load->run);
  }

  void Deliver() {
    spare_ = std::move(loads_.front());
    loads_.pop_front();
    spare_->parsed.get();
    reading_.take(spare_->run);
    if (spare_->block.failure) throw Error(*spare_->block.failure);
  }

  Lookahead& input_;
  const RecordReading& reading_;
  const std::shared_ptr<const Block::File> file_;
  std::string rest_;  // The start of a record that the last block cut off.
  Position position_;
  bool follows_cr_ = false;
  bool at_end_ = false;
  std::deque<std::unique_ptr<Load>> loads_;
  std::unique_ptr<Load> spare_;
};

}  // namespace

void ReadRecords(Lookahead& input, const RecordReading& reading) { Reader(input, reading).Run(); }

}  // namespace millrace::circuit
