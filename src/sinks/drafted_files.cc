#include "sinks/drafted_files.h"

#include <algorithm>
#include <map>

#include "sinks/encoding_sink.h"
#include "sinks/outbox.h"
#include "state/cluster.h"
#include "storage/transfer.h"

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
    LoadColumns(receipt["columns"]);
    for (const Value& file : receipt["files"].items()) open_[LoadName(file["series"])] = OpenFile::Load(file);
    if (outbox_.open() && open_.empty()) open_[""] = OpenFile::Load(receipt);  // From before there were series.
  }

  void BeginFile(const FileScope& file) override {
    file_ = file.facts;
    if (file.resumed) return;
    columns_.reset();
    if (!options_.prefix && outbox_.open() && outbox_.open()->target != options_.name(file_, part_)) Close("");
  }

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    const bool starts_input = !columns_;
    if (!FitToColumns(packet)) return;
    const std::string series = options_.prefix ? options_.prefix(file_) : "";
    if (const auto file = open_.find(series); file != open_.end()) {
      if (IsDue(file->second) || (starts_input && Header() != file->second.header)) Close(series);
    }
    outbox_.TurnTo(series);

    const std::vector<uint32_t>& ends = packet.encoded.ends;
    size_t written = 0;
    for (auto next = ends.begin(); next != ends.end();) {
      OpenFile& file = outbox_.open() ? open_[series] : Open(series);
      const uint64_t length = compression_ ? file.text_size : outbox_.open()->length;
      const uint64_t room = options_.roll_size - std::min(length, options_.roll_size);
      const uint64_t wanted = options_.roll_records - std::min(file.records, options_.roll_records);
      const auto last = next + static_cast<ptrdiff_t>(std::min<uint64_t>(wanted, ends.end() - next));
      auto stop = std::partition_point(next, last, [&](uint32_t end) { return end - written <= room; });
      if (stop == next && length == file.header.size()) ++stop;  // A record over the size gets a file of its own.
      if (stop != next) {
        outbox_.Write(Stored(packet, written, stop[-1]));
        file.text_size += stop[-1] - written;
        file.records += stop - next;
        file.written = WallNow();
        written = stop[-1];
      }
      next = stop;
      if (next != ends.end() || file.records >= options_.roll_records) Close(series);
    }
  }

  void EndFile(Ending ending) override {
    if (ending == Ending::kWithdrawn) {
      outbox_.Withdraw();
      if (!outbox_.open()) open_.clear();
      return;
    }
    const bool per_input = options_.mode == Mode::kPerInput;
    const bool is_whole = ending == Ending::kCompleted && !file_.is_replay;
    if (per_input && !outbox_.open() && options_.create_empty && is_whole) Open("");
    if (per_input && outbox_.open() && outbox_.open()->length == 0) outbox_.Write(EmptyFile());
    outbox_.Keep();
    if (per_input) Close("");
  }

  std::unique_ptr<Staged> Stage(bool closing) override {
    Value files = Value::Array();
    for (const auto& [series, file] : std::map(open_)) {
      if (options_.mode == Mode::kRolled && (closing || IsDue(file))) {
        Close(series);
      } else {
        files.Append(file.Save(series));
      }
    }
    return outbox_.Stage(Value::Object({{"kind", kKind},
                                        {"settled", outbox_.empty()},
                                        {"part", part_},
                                        {"files", std::move(files)},
                                        {"columns", SaveColumns()}}));
  }

 private:
  static constexpr std::string_view kKind = "whole";
  static constexpr size_t kMostOpenFiles = 128;  // Each holds a descriptor.

  struct OpenFile {
    static OpenFile Load(const Value& saved) {
      return {WallTime(Duration(saved["opened"].int64())), WallTime(Duration(saved["written"].int64())),
              saved["header"].text(), saved["text_size"].uint64(), saved["records"].uint64()};
    }

    Value Save(const std::string& series) const {
      return Value::Object({{"series", SaveName(series)},
                            {"opened", Duration(opened.time_since_epoch()).count()},
                            {"written", Duration(written.time_since_epoch()).count()},
                            {"header", header},
                            {"text_size", text_size},
                            {"records", records}});
    }

    WallTime opened;
    WallTime written;  // Last.
    std::string header;
    uint64_t text_size = 0;  // Before compression.
    uint64_t records = 0;
  };

  bool IsDue(const OpenFile& file) const {
    const WallTime now = WallNow();
    return now - file.opened >= options_.roll_every || now - file.written >= options_.roll_idle;
  }

  OpenFile& Open(const std::string& series) {
    if (open_.size() >= kMostOpenFiles) {
      Close(std::ranges::min_element(open_, {}, [](const auto& file) { return file.second.written; })->first);
    }
    part_ = next_part_();
    outbox_.TurnTo(series);
    outbox_.Open(series + options_.name(file_, part_));
    if (options_.makes_copies()) outbox_.Check();
    const std::string header = Header();
    outbox_.Write(Stored(header));
    return open_[series] = {.opened = WallNow(), .written = WallNow(), .header = header, .text_size = header.size()};
  }

  void Close(const std::string& series) {
    outbox_.TurnTo(series);
    outbox_.Close();
    open_.extract(series);
  }

  const FileSinkOptions options_;
  Outbox outbox_;
  FileFacts file_;
  uint64_t part_ = 0;
  std::function<uint64_t()> next_part_ = [this] { return part_ + 1; };
  std::map<std::string, OpenFile> open_;  // By series.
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
    if (!options_.prefix) AimAt(options_.name(file.facts, 0));
  }

  void Write(Packet& packet, const RecordContext& context) override {
    if (options_.prefix) AimAt(options_.prefix(context.file()) + options_.name(context.file(), 0));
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

  void AimAt(std::string target) {
    if (target != target_) outbox_.Close();
    if (outbox_.open()) return;
    // The target tells which columns it has only once none of our bytes are on their way to it.
    if (columns_) recent_columns_[target_] = *std::exchange(columns_, std::nullopt);
    target_ = std::move(target);
    const auto recent = recent_columns_.find(target_);
    if (recent == recent_columns_.end()) return;
    if (outbox_.IsBoundFor(target_) || SizeOrZero(options_.folder / target_) > 0) columns_ = recent->second;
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
