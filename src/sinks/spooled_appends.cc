#include "sinks/spooled_appends.h"

#include <map>

#include "sinks/encoding_sink.h"
#include "sinks/outbox.h"
#include "state/ledger.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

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

std::unique_ptr<Sink> MakeSpooledAppends(const FileSinkOptions& options) {
  return std::make_unique<SpooledAppends>(options);
}

}  // namespace millrace
