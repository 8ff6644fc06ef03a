#include "sinks/whole_files.h"

#include <algorithm>
#include <map>

#include "sinks/encoding_sink.h"
#include "sinks/outbox.h"
#include "state/cluster.h"

namespace millrace {
namespace {

using Mode = FileSinkOptions::Mode;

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

}  // namespace

std::unique_ptr<Sink> MakeWholeFiles(const FileSinkOptions& options) { return std::make_unique<WholeFiles>(options); }

}  // namespace millrace
