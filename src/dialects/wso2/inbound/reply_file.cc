#include "dialects/wso2/inbound/reply_file.h"

#include <utility>

#include "dialects/wso2/inbound/vfs_uri.h"
#include "sinks/outbox.h"
#include "state/ledger.h"

namespace millrace::wso2 {
namespace {

class LineEncoder final : public Encoder {
 public:
  void Encode(Packet& packet, const RecordContext& /*context*/) override {
    const Cell* bodies = packet.batch->Field("body");
    for (const Row row : packet.batch->selection()) {
      packet.encoded.bytes.Append(bodies[row].text());
      packet.encoded.bytes.Append('\n');
    }
  }
};

class ReplySink final : public Sink {
 public:
  explicit ReplySink(const ReplyFile& reply)
      : reply_(reply), outbox_(reply.folder, Outbox::Publishing::kByAppending, /*tentative=*/false) {}

  std::unique_ptr<Encoder> MakeEncoder() override { return std::make_unique<LineEncoder>(); }

  void Recover(const Recovery& recovery) override {
    outbox_.Recover(recovery);
    named_by_ = recovery.receipt["input"].int64();
    target_ = LoadName(recovery.receipt["target"]);
  }

  void BeginFile(const FileScope& file) override { input_ = file.id; }

  void Write(Packet& packet, const RecordContext& /*context*/) override {
    if (std::exchange(named_by_, input_) != input_) {
      const bool is_json = packet.batch->Field("is_json")[packet.batch->selection().front()].is_true();
      target_ = is_json ? reply_.json_name : reply_.other_name;
    }
    if (!outbox_.open() || outbox_.open()->target != target_) outbox_.Open(target_, /*header=*/"");
    outbox_.Write(packet.encoded.bytes.view());
  }

  // In a cluster appends take turns, so an input's replies are added all at once.
  void EndFile(Ending /*ending*/) override {
    if (outbox_.in_cluster()) outbox_.Close();
  }

  std::unique_ptr<Staged> Stage(bool /*closing*/) override {
    if (!outbox_.in_cluster()) outbox_.Close();
    return outbox_.Stage(Value::Object({{"input", named_by_}, {"target", SaveName(target_)}}));
  }

 private:
  const ReplyFile reply_;
  Outbox outbox_;
  int64_t input_ = 0;
  int64_t named_by_ = 0;  // The input that chose the target.
  std::string target_;
};

}  // namespace

std::optional<ReplyFile> ReplyFileOf(const Parameters& parameters, const Reading& reading, Locator& locator) {
  const std::optional<VfsUri> folder = LocateParameter(parameters, "ReplyFileURI", locator);
  if (!folder) return std::nullopt;
  if (!reading.is_streaming()) {
    parameters.Warn("ReplyFileURI", "a reply file is written only in the modes RECORD and CHUNK");
    return std::nullopt;
  }
  return ReplyFile{folder->location, parameters.Text("ReplyFileName", "response.jsonl"),
                   parameters.Text("ReplyFileName", "response.xml")};
}

SinkPlan PlanReplyFile(const ReplyFile& reply) {
  return {.make = [reply] { return std::make_unique<ReplySink>(reply); },
          .folders = {reply.folder},
          .file_name = reply.json_name};
}

}  // namespace millrace::wso2
