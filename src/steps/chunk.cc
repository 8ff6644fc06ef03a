#include "base/checksum.h"
#include "config/common_options.h"
#include "format/json_texts.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

using Lifetime = StepState::Lifetime;

// The open chunk is saved in pieces: each commit adds what has joined it since the last.
class ChunkStep final : public Step {
 public:
  ChunkStep(size_t size, uint64_t max_bytes) : size_(size), max_bytes_(max_bytes) {}

  void Process(Batch& batch, Outlet& out) override {
    json_.Encode(batch);
    for (size_t place = 0; const Row row : batch.selection()) {
      const std::string_view item = json_[place++];
      if (text_.size() + item.size() + 2 > max_bytes_) Close(out);
      text_.Append(count_++ == 0 ? '[' : ',');
      text_.Append(item);
      origins_.push_back(batch.origin(row));
      if (count_ >= size_) Close(out);
    }
    if (!origins_.empty()) tickets_.push_back(out.Hold(out.Merge(origins_)));
    origins_.clear();
    EmitClosed(out);
  }

  void Finish(Ending ending, Outlet& out) override {
    Close(out);
    if (ending != Ending::kWithdrawn) EmitClosed(out);
    *this = ChunkStep(size_, max_bytes_);
  }

  void Save(StepState& state) override {
    if (text_.size() > saved_.bytes) {
      const std::span<const Value> tickets = std::span(tickets_).subspan(saved_.tickets);
      const Value piece = Value::Object({{"text", text_.view().substr(saved_.bytes)},
                                         {"count", count_},
                                         {"tickets", Value::Array({tickets.begin(), tickets.end()})}});
      state.Put(Lifetime::kFile, Hex(saved_.pieces), piece.ToJson());
      saved_ = {saved_.pieces + 1, text_.size(), tickets_.size()};
    }
    for (size_t piece = saved_.pieces; piece < stored_pieces_; ++piece) state.Erase(Lifetime::kFile, Hex(piece));
    stored_pieces_ = saved_.pieces;
  }

  void Restore(Lifetime /*lifetime*/, std::string_view /*key*/, std::string_view value) override {
    const Value piece = Value::Parse(value);
    text_.Append(piece["text"].text());
    count_ = piece["count"].uint64();
    tickets_.insert(tickets_.end(), piece["tickets"].items().begin(), piece["tickets"].items().end());
    saved_ = {++stored_pieces_, text_.size(), tickets_.size()};
  }

 private:
  struct Saved {
    size_t pieces = 0;
    size_t bytes = 0;
    size_t tickets = 0;
  };

  void Close(Outlet& out) {
    if (count_ == 0) return;
    std::vector<Origin> members;
    for (const Value& ticket : std::exchange(tickets_, {})) members.push_back(out.Redeem(ticket));
    members.insert(members.end(), origins_.begin(), origins_.end());
    text_.Append(']');
    closed_.push_back(Cell::Copy(Kind::kJson, text_.view(), out.arena()));
    closed_origins_.push_back(out.Merge(members));
    text_.Clear();
    origins_.clear();
    count_ = 0;
    saved_ = {};
  }

  void EmitClosed(Outlet& out) {
    if (!closed_.empty()) out.Emit(BatchOf(closed_, closed_origins_, out));
    closed_.clear();
    closed_origins_.clear();
  }

  size_t size_;
  uint64_t max_bytes_;

  // The open chunk.
  Buffer text_;  // An array without its closing bracket.
  size_t count_ = 0;
  std::vector<Value> tickets_;   // For its records from earlier batches.
  std::vector<Origin> origins_;  // Of those from this batch.
  Saved saved_;
  size_t stored_pieces_ = 0;  // Those beyond saved_.pieces are left from an earlier chunk.

  JsonTexts json_;  // Of this batch.
  std::vector<Cell> closed_;
  std::vector<Origin> closed_origins_;
};

StepPlan Build(const Settings& settings, BuildContext& /*context*/) {
  if (!settings.Has("size")) return {};
  const size_t size = ReadCount(settings, "size", 100'000);
  const uint64_t max_bytes = settings.Size("max_bytes");
  if (max_bytes > (1 << 30)) settings.Refuse("max_bytes", "a chunk holds at most 1GiB");
  // Batches that end with a chunk leave nothing to hold, but a large chunk must not make every batch as large.
  constexpr size_t kLargestAligned = 5000;
  return {.make = [=] { return std::make_unique<ChunkStep>(size, max_bytes); },
          .ordered = true,
          .pacing = {.batch_multiple = size <= kLargestAligned ? size : 1}};
}

}  // namespace

const StepComponent& ChunkComponent() {
  static const StepComponent component{
      {.name = "chunk",
       .summary = "Gathers records into arrays, each of which goes on as one record.",
       .options = {{.name = "size",
                    .type = OptionType::kInteger,
                    .help = "The records in a chunk, up to 100,000. The last chunk of a file may have fewer.",
                    .required = true},
                   {"max_bytes", OptionType::kSize, "A chunk ends early rather than grow past this much JSON.",
                    "64MiB"}},
       .shorthand = "size",
       .example = "chunk: 500"},
      &Build};
  return component;
}

}  // namespace millrace
