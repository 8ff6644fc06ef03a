#include "sinks/reject_files.h"

#include <fmt/core.h>

#include <array>
#include <deque>

#include "base/bytes.h"
#include "base/log.h"
#include "base/utf8.h"
#include "data/json.h"
#include "sinks/outbox.h"
#include "state/ledger.h"
#include "storage/descriptor.h"
#include "storage/path.h"

namespace millrace {
namespace {

void EncodeNative(const FileFacts& file, const Reject& reject, Buffer& out) {
  constexpr std::array kStages{"parse", "step", "sink"};
  const std::string name = AsUtf8(file.name);
  const std::string reason = AsUtf8(MaskSecrets(reject.reason));
  const auto text = [&](std::string_view key, std::string_view value) {
    out.Append(key);
    AppendJsonString(value, out);
  };
  for (const TracedRecord& record : reject.records) {
    text(R"({"file":)", name);
    out.Append(
        fmt::format(R"(,"record":{},"line":{},"offset":{})", record.number_in_file(), record.line, record.offset));
    text(R"(,"stage":)", kStages[static_cast<size_t>(reject.stage)]);
    if (!reject.node.empty()) text(R"(,"at":)", reject.node);
    text(R"(,"reason":)", reason);
    text(record.is_text ? R"(,"raw":)" : R"(,"raw_base64":)", record.is_text ? record.raw : Base64(record.raw));
    out.Append(fmt::format(R"(,"version":{})", kRejectFormat));
    if (!record.replay.is_null()) out.Append(R"(,"replay":)" + record.replay.ToJson());
    out.Append("}\n");
  }
}

class StagedTogether final : public Staged {
 public:
  explicit StagedTogether(std::vector<std::unique_ptr<Staged>> parts) : parts_(std::move(parts)) {}

  Value Prepare() override {
    Value receipts = Value::Array();
    for (const auto& part : parts_) receipts.Append(part->Prepare());
    return receipts;
  }

  void Publish() override {
    for (const auto& part : parts_) part->Publish();
  }

 private:
  std::vector<std::unique_ptr<Staged>> parts_;
};

class RejectFiles final : public RejectSink {
 public:
  explicit RejectFiles(const std::vector<RejectFile>& files) {
    for (const RejectFile& file : files) {
      kinds_.push_back({file, Outbox(file.folder, Outbox::Publishing::kByAppending, false)});
    }
  }

  void Recover(const Recovery& recovery) override {
    const std::vector<Value>& receipts = recovery.receipt.items();
    for (size_t i = 0; i < kinds_.size(); ++i) {
      Recovery own = recovery;
      own.receipt = i < receipts.size() ? receipts[i] : Value();
      own.token += std::to_string(i);
      kinds_[i].outbox.Recover(own);
      kinds_[i].input = own.receipt["input"].int64();
      kinds_[i].target = LoadName(own.receipt["target"]);
    }
  }

  void BeginFile(const FileScope& file) override { file_ = file; }

  void Write(std::span<const Reject> rejects) override {
    for (Kind& kind : kinds_) {
      bytes_.ClearAndTrim(16 << 20);
      for (const Reject& reject : rejects) kind.file.encode(file_.facts, reject, bytes_);
      if (bytes_.empty()) continue;
      if (std::exchange(kind.input, file_.id) != file_.id) {
        kind.outbox.Close();
        kind.target = ChooseName(kind);
      }
      if (!kind.outbox.open()) kind.outbox.Open(kind.target);
      kind.outbox.Write(bytes_.view());
    }
  }

  // In a cluster appends take turns, so an input's rejects are added all at once.
  void EndFile(Ending /*ending*/) override {
    for (Kind& kind : kinds_) {
      if (kind.outbox.in_cluster()) kind.outbox.Close();
    }
  }

  std::unique_ptr<Staged> Stage(bool /*closing*/) override {
    std::vector<std::unique_ptr<Staged>> parts;
    for (Kind& kind : kinds_) {
      if (!kind.outbox.in_cluster()) kind.outbox.Close();
      parts.push_back(kind.outbox.Stage(Value::Object({{"input", kind.input}, {"target", SaveName(kind.target)}})));
    }
    return std::make_unique<StagedTogether>(std::move(parts));
  }

 private:
  struct Kind {
    RejectFile file;
    Outbox outbox;
    int64_t input = 0;  // The last that had a reject.
    std::string target;
  };

  std::string ChooseName(const Kind& kind) const {
    if (!file_.reject_file.empty()) return file_.reject_file;
    for (int number = 1;; ++number) {
      std::string name = kind.file.name(file_.facts, number);
      if (!kind.file.numbered) return name;
      const Location path = kind.file.folder / name;
      if (!kind.outbox.IsBoundFor(name) && !path.storage->Stat(path.path)) return name;
    }
  }

  std::deque<Kind> kinds_;
  FileScope file_;
  Buffer bytes_;
};

class RejectStream final : public RejectSink {
 public:
  explicit RejectStream(int descriptor) : descriptor_(descriptor) {}

  void BeginFile(const FileScope& file) override { file_ = file.facts; }

  void Write(std::span<const Reject> rejects) override {
    Buffer bytes;
    for (const Reject& reject : rejects) EncodeNative(file_, reject, bytes);
    WriteAll(descriptor_, bytes.view(), "the rejects");
  }

 private:
  int descriptor_;
  FileFacts file_;
};

}  // namespace

RejectFile NativeRejectFile(Location folder) {
  const auto name = [](const FileFacts& file, int number) {
    // File systems allow 255 bytes in a name, and the input's may have used them up.
    constexpr size_t kLongest = 230;
    const size_t size_of_folder = file.name.size() - NameOf(file.name).size();
    return std::string(FirstBytes(file.name, size_of_folder + kLongest)) +
           (number > 1 ? fmt::format(".{}", number) : "") + ".rejects.jsonl";
  };
  return {.folder = std::move(folder), .name = name, .encode = EncodeNative};
}

RejectLine ParseRejectLine(std::string_view line) {
  const Value saved = Value::Parse(line);
  if (const int64_t version = saved["version"].int64(); version > kRejectFormat) {
    throw Error(Fault::kBadRecord,
                fmt::format("it has format version {}, and this release knows only up to {}", version, kRejectFormat),
                "run the release that wrote it, or a later one");
  }
  const bool is_text = !saved["raw"].is_null();  // It may have been added beside the bytes.
  const Value& raw = saved[is_text ? "raw" : "raw_base64"];
  const std::optional<std::string> bytes = is_text ? raw.text() : FromBase64(raw.text());
  if (saved["file"].text().empty() || saved["record"].type() != Value::Type::kNumber || raw.is_null()) {
    throw Error(Fault::kBadRecord, R"(it is not a reject, which has "file", "record" and "raw")",
                "name a file from the flow's reject folder");
  }
  if (raw.type() != Value::Type::kText || !bytes) {
    throw Error(Fault::kBadRecord, is_text ? R"(its "raw" is not a string)" : R"(its "raw_base64" is not base64)",
                R"(give the record's text as a JSON string in "raw")");
  }
  return {.file = saved["file"].text(),
          .record = {saved["record"].uint64(), saved["line"].uint64(), saved["offset"].uint64(), *bytes, is_text},
          .node = saved["at"].text(),
          .reason = saved["reason"].text(),
          .replay = saved["replay"]};
}

std::unique_ptr<RejectSink> MakeRejectFiles(const std::vector<RejectFile>& files) {
  return std::make_unique<RejectFiles>(files);
}

std::unique_ptr<RejectSink> MakeRejectStream(int descriptor) { return std::make_unique<RejectStream>(descriptor); }

}  // namespace millrace
