#include "sinks/appended_file.h"

#include <fmt/core.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/log.h"
#include "sinks/encoding_sink.h"
#include "sinks/preamble.h"
#include "state/ledger.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

constexpr std::string_view kKind = "in place";
constexpr size_t kTailSize = 256;

class StagedLength final : public Staged {
 public:
  StagedLength(OutputStream* unsynced, Value receipt) : unsynced_(unsynced), receipt_(std::move(receipt)) {}

  Value Prepare() override {
    if (unsynced_ != nullptr) unsynced_->Sync();
    return receipt_;
  }

 private:
  OutputStream* unsynced_;
  Value receipt_;
};

class AppendedFile final : public EncodingSink {
 public:
  AppendedFile(Location file, const WriteOptions& write, std::optional<Codec> compression)
      : EncodingSink(write, compression), file_(std::move(file)) {}

  void Recover(const Recovery& recovery) override {
    RequireSettledOrSameKind(recovery.receipt, kKind, file_);
    Storage& storage = *file_.storage;
    storage.MakeFolder(ParentOf(file_.path));
    length_ = TrustedLength(recovery, storage.Stat(file_.path).value_or(FileStat()));
    stream_ = storage.Continue(file_.path, length_);
    storage.SyncFolder(ParentOf(file_.path));
    identity_ = storage.Stat(file_.path).value_or(FileStat()).identity;
    tail_ = TailAt(length_);
  }

  void BeginFile(const FileScope& /*file*/) override {
    // Between inputs, with everything staged, the file may be taken away. Recovery then starts a new one.
    if (unsynced_) return;
    const FileStat now = file_.storage->Stat(file_.path).value_or(FileStat());
    if (now.identity == identity_ && now.size == length_) return;
    if (now.identity == identity_ && now.size > length_) {
      throw Error(Fault::kCorrupt, fmt::format("another program is writing to {}", file_.Uri()),
                  "move the file away before the next run, which would cut those bytes off");
    }
    throw Error(Fault::kChanged, fmt::format("{} was moved or emptied", file_.Uri()));
  }

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    FollowHeaderOf(file_, packet);
    if (!FitToColumns(packet)) return;
    if (!std::exchange(ends_with_ours_, true) && writes_lines())
      Append(PreambleFor(file_, length_, Header(), compression_));
    Append(Stored(packet));
  }

  std::unique_ptr<Staged> Stage(bool closing) override {
    if (closing && length_ == 0) Append(EmptyFile());
    return std::make_unique<StagedLength>(std::exchange(unsynced_, false) ? stream_.get() : nullptr,
                                          Value::Object({{"kind", kKind},
                                                         {"settled", closing},
                                                         {"file", SaveName(file_.Uri())},
                                                         {"identity", identity_},
                                                         {"length", length_},
                                                         {"tail", Checksum(tail_)},
                                                         {"ours", ends_with_ours_},
                                                         {"columns", SaveColumns()}}));
  }

 private:
  std::string TailAt(uint64_t length) const {
    const size_t size = std::min<uint64_t>(length, kTailSize);
    return size == 0 ? "" : ReadRange(file_, length - size, size);
  }

  // How much of the file stays.
  uint64_t TrustedLength(const Recovery& recovery, const FileStat& found) {
    const Value& receipt = recovery.receipt;
    if (receipt["kind"].text() != kKind) return found.size;
    const uint64_t length = receipt["length"].uint64();
    const bool intact = found.size >= length && Checksum(TailAt(length)) == receipt["tail"].uint64();
    const bool same_path = LoadName(receipt["file"]) == file_.Uri();
    const bool settled = receipt["settled"].boolean();

    if (intact && (length > 0 || found.identity == receipt["identity"].text())) {
      LoadColumns(receipt["columns"]);
      if (settled && found.size > length) return found.size;  // No run was cut short, so the rest is not ours to drop.
      if (found.size > length)
        LogInfo("dropping the last {} bytes of {}, which were never committed", found.size - length, file_.Uri());
      ends_with_ours_ = receipt["ours"].boolean();
      return length;
    }
    if (!same_path && !settled) throw ChangedAfterACrash("the path of " + LoadName(receipt["file"]));
    if (!same_path || length == 0) return found.size;
    if (found.size == 0 && !recovery.mid_file) {
      LogWarning("{} was moved or emptied, so it starts again; the records that it held are not sent again",
                 file_.Uri());
      return 0;
    }
    throw Error(Fault::kCorrupt,
                fmt::format("{} is not as millrace left it: it should start with the {} bytes that were committed, and "
                            "has {}",
                            file_.Uri(), length, found.size < length ? fmt::format("only {}", found.size) : "others"),
                recovery.mid_file ? "put it back; or move it away and use `millrace forget` on the unfinished input"
                                  : "put it back, or move it away to start a new one");
  }

  void Append(std::string_view bytes) {
    stream_->Write(bytes);
    unsynced_ = true;
    length_ += bytes.size();
    tail_ += bytes.substr(bytes.size() - std::min(bytes.size(), kTailSize));
    tail_.erase(0, tail_.size() - std::min(tail_.size(), kTailSize));
  }

  Location file_;
  std::string identity_;
  std::unique_ptr<OutputStream> stream_;
  uint64_t length_ = 0;
  std::string tail_;
  bool unsynced_ = true;
  bool ends_with_ours_ = false;
};

}  // namespace

std::unique_ptr<Sink> MakeAppendedFile(Location file, const WriteOptions& write, std::optional<Codec> compression) {
  return std::make_unique<AppendedFile>(std::move(file), write, compression);
}

}  // namespace millrace
