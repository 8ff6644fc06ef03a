#include "sinks/drafted_files.h"

#include <algorithm>
#include <map>

#include "sinks/encoding_sink.h"
#include "sinks/outbox.h"
#include "state/cluster.h"

namespace millrace {
namespace {

using Mode = FileSinkOptions::Mode;

// Files for each input, and rolled files.
class WholeFiles final : public EncodingSink {
 public:
  explicit WholeFiles(const FileSinkOptions& options)
      : EncodingSink(options.write, options.compression),
        options_(options),
        outbox_(options.folder, Outbox::Publishing::kAsNewFile, options.whole_files) {}

  void Recover(const Recovery& recovery) override {
    const Value& receipt = recovery.receipt;
    RequireSettledOrSameKind(receipt, kKind, options_.folder);
    outbox_.Recover(recovery);
    if (options_.mode == Mode::kRolled && recovery.lane != nullptr) {
      next_part_ = [lane = recovery.lane, counter = recovery.token] { return lane->NextNumber(counter); };
    }
    if (receipt["kind"].text() != kKind) return;
    part_ = receipt["part"].uint64();
    opened_ = WallTime(Duration(receipt["opened"].int64()));
    header_ = receipt["header"].text();
    text_size_ = receipt["text_size"].uint64();
    LoadColumns(receipt["columns"]);
  }

  void BeginFile(const FileScope& file) override {
    file_ = file.facts;
    if (file.resumed) return;
    columns_.reset();
    if (outbox_.open() && outbox_.open()->target != options_.name(file_, part_)) outbox_.Close();
  }

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    const bool starts_input = !columns_;
    if (!FitToColumns(packet)) return;
    if (IsDue() || (starts_input && Header() != header_)) outbox_.Close();

    const std::vector<uint32_t>& ends = packet.encoded.ends;
    size_t written = 0;
    for (auto next = ends.begin(); next != ends.end();) {
      if (!outbox_.open()) Open();
      const uint64_t length = compression_ ? text_size_ : outbox_.open()->length;
      const uint64_t room = options_.roll_size - std::min(length, options_.roll_size);
      auto stop = std::partition_point(next, ends.end(), [&](uint32_t end) { return end - written <= room; });
      if (stop == next && length == header_.size()) ++stop;  // A record over the size gets a file of its own.
      if (stop != next) {
        outbox_.Write(Stored(packet, written, stop[-1]));
        text_size_ += stop[-1] - written;
        written = stop[-1];
      }
      next = stop;
      if (next != ends.end()) outbox_.Close();
    }
  }

  void EndFile(Ending ending) override {
    if (ending == Ending::kWithdrawn) return outbox_.Withdraw();
    const bool per_input = options_.mode == Mode::kPerInput;
    if (per_input && !outbox_.open() && options_.create_empty && ending == Ending::kCompleted) Open();
    if (per_input && outbox_.open() && outbox_.open()->length == 0) outbox_.Write(EmptyFile());
    outbox_.Keep();
    if (per_input) outbox_.Close();
  }

  std::unique_ptr<Staged> Stage(bool closing) override {
    if (options_.mode == Mode::kRolled && (closing || IsDue())) outbox_.Close();
    return outbox_.Stage(Value::Object({{"kind", kKind},
                                        {"settled", outbox_.empty()},
                                        {"part", part_},
                                        {"opened", Duration(opened_.time_since_epoch()).count()},
                                        {"header", header_},
                                        {"text_size", text_size_},
                                        {"columns", SaveColumns()}}));
  }

 private:
  static constexpr std::string_view kKind = "whole";

  bool IsDue() const { return outbox_.open() && WallNow() - opened_ >= options_.roll_every; }

  void Open() {
    part_ = next_part_();
    outbox_.Open(options_.name(file_, part_));
    opened_ = WallNow();
    header_ = Header();
    text_size_ = header_.size();
    outbox_.Write(Stored(header_));
  }

  const FileSinkOptions options_;
  Outbox outbox_;
  FileFacts file_;
  uint64_t part_ = 0;
  std::function<uint64_t()> next_part_ = [this] { return part_ + 1; };
  WallTime opened_;
  std::string header_;      // Of the open file.
  uint64_t text_size_ = 0;  // Likewise, before compression.
};

// Appends to a remote file, or under `commit: file`. Many inputs can share one draft.
class SpooledAppends final : public EncodingSink {
 public:
  explicit SpooledAppends(const FileSinkOptions& options)
      : EncodingSink(options.write, options.compression),
        options_(options),
        outbox_(options.folder, Outbox::Publishing::kByAppending, options.whole_files, options.compression) {}

  void Recover(const Recovery& recovery) override {
    const Value& receipt = recovery.receipt;
    RequireSettledOrSameKind(receipt, kKind, options_.folder);
    outbox_.Recover(recovery);
    if (receipt["kind"].text() != kKind) return;
    target_ = LoadName(receipt["target"]);
    LoadColumns(receipt["columns"]);
  }

  void BeginFile(const FileScope& file) override {
    if (file.resumed && outbox_.open()) return;
    // What earlier inputs left in the draft should not have to wait for a long one.
    constexpr uint64_t kLongInput = 1 << 20;
    if (options_.whole_files && file.facts.size > kLongInput) outbox_.Close();
    std::string target = options_.name(file.facts, 0);
    if (target != target_) outbox_.Close();
    if (outbox_.open()) return;
    // The target tells which columns it has only once none of our bytes are on their way to it.
    if (columns_) recent_columns_[target_] = *std::exchange(columns_, std::nullopt);
    target_ = std::move(target);
    const auto recent = recent_columns_.find(target_);
    if (recent != recent_columns_.end() && (outbox_.IsBoundFor(target_) || HasBytes())) columns_ = recent->second;
  }

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    FollowHeaderOf(options_.folder / target_, packet);
    if (!FitToColumns(packet)) return;
    if (!outbox_.open()) outbox_.Open(target_, writes_lines() ? std::optional(Header()) : std::nullopt);
    outbox_.Write(Stored(packet));
    if (compression_) outbox_.Write(end_mark_);
  }

  void EndFile(Ending ending) override {
    ending == Ending::kWithdrawn ? outbox_.Withdraw() : outbox_.Keep();
    if (std::exchange(missed_a_commit_, false) || outbox_.in_cluster()) outbox_.Close();
  }

  std::unique_ptr<Staged> Stage(bool /*closing*/) override {
    // In a cluster appends take turns, so an input's records are added all at once.
    missed_a_commit_ = outbox_.open() && (outbox_.in_cluster() || outbox_.open()->kept < outbox_.open()->length);
    if (!missed_a_commit_) outbox_.Close();
    std::erase_if(recent_columns_, [&](const auto& recent) { return !outbox_.IsBoundFor(recent.first); });
    return outbox_.Stage(Value::Object(
        {{"kind", kKind}, {"settled", outbox_.empty()}, {"target", SaveName(target_)}, {"columns", SaveColumns()}}));
  }

 private:
  static constexpr std::string_view kKind = "spooled";

  bool HasBytes() const {
    const Location file = options_.folder / target_;
    return file.storage->Stat(file.path).value_or(FileStat()).size > 0;
  }

  const FileSinkOptions options_;
  Outbox outbox_;
  std::string target_;
  std::map<std::string, std::vector<std::string>> recent_columns_;  // By target.
  bool missed_a_commit_ = false;
  const std::string end_mark_ = EmptyFile();  // See PreambleFor.
};

}  // namespace

std::unique_ptr<Sink> MakeDraftedFiles(const FileSinkOptions& options) {
  if (options.mode == Mode::kAppend) return std::make_unique<SpooledAppends>(options);
  return std::make_unique<WholeFiles>(options);
}

}  // namespace millrace
