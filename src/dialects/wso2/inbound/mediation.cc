#include "dialects/wso2/inbound/mediation.h"

#include "base/checksum.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "dialects/wso2/inbound/units.h"
#include "storage/path.h"

namespace millrace::wso2 {
namespace {

// WSO2 takes rows of any width, so neither a wrong delimiter nor a title would raise an error.
void WarnOfOneCell(std::string_view row, const Batch& batch, const ReadOptions& options, const FileFacts& file) {
  const std::vector<Batch::Column>& columns = batch.columns();
  const bool has_second_column = columns.size() > 1 && (!options.header || !columns[1].name.empty());
  if (options.format != InputFormat::kCsv || has_second_column) return;
  if (row.starts_with(*options.quote) || row.find_first_of(",;|\t") == std::string_view::npos) return;
  LogWarning(
      "{} is read as one column, although it has rows like {}; check StreamingCsvDelimiter, and that no title comes "
      "first",
      file.name, Quoted(row));
}

// Nothing for an empty body. One that cannot take the form that `messageType` asks for fails its message.
std::optional<Body> ReplyOf(Message& message) {
  try {
    if (!message.body().text.empty()) return message.BodyAs(message.properties(Scope::kAxis2).Text("messageType"));
  } catch (const Error& error) {
    message.failure = error.Describe();
  }
  return std::nullopt;
}

// A worker's own copy of the sequence, and the message that it reuses.
class Mediating {
 public:
  Mediating(Inbound inbound, const Mediation& mediation)
      : inbound_(std::move(inbound)),
        compiler_(*inbound_.project),
        sequence_(inbound_.Entry(mediation.sequence, compiler_)),
        keeps_failures_(mediation.keeps_failures) {}

  const Reading& reading() const { return inbound_.reading; }

  Message& NewMessage(const FileFacts& file, uint64_t number) {
    if (file.key != file_.key || file.size != file_.size) {
      file_ = file;
      blank_ = inbound_.BlankMessage(file);
    }
    message_ = blank_;
    message_.Identify(Checksum(file.key), number);
    return message_;
  }

  // Returns why the message failed, if it did.
  const std::optional<std::string>& Run() {
    Mediate(sequence_, message_);
    if (message_.failure && message_.met_outage && !keeps_failures_) {
      throw Error(Fault::kUnavailable, *message_.failure);
    }
    return message_.failure;
  }

 private:
  const Inbound inbound_;
  Compiler compiler_;
  const Mediator sequence_;
  const bool keeps_failures_;
  FileFacts file_;
  Message blank_;
  Message message_;
};

class UnitStep final : public Step {
 public:
  UnitStep(const Inbound& inbound, const Mediation& mediation)
      : mediating_(inbound, mediation), units_(mediating_.reading()), replies_(mediation.replies) {}

  // The result has a row for each unit, in the place of the unit's first record.
  void Process(Batch& batch, Outlet& out) override {
    if (const Origin first = batch.origin(batch.selection().front()); out.RecordNumber(first) == 1) {
      WarnOfOneCell(out.Raw(first), batch, mediating_.reading().options, out.file());
    }
    Batch& result = out.NewBatch(Batch::Shape::kObject, batch.rows());
    Cell* bodies = result.AddColumn("body");
    Cell* is_json = result.AddColumn("is_json");
    auto* origins = out.arena().AllocateArray<Origin>(batch.rows());
    result.set_origins(origins);
    result.selection().clear();

    for (units_.Start(batch, out); units_.Next();) {
      const Row row = units_.rows().front();
      origins[row] = OriginOfUnit(batch, out);
      Message& message = mediating_.NewMessage(out.file(), units_.number());
      units_.Fill(message);
      const std::optional<Body> reply = mediating_.Run() || !replies_ ? std::nullopt : ReplyOf(message);
      if (message.failure) {
        out.Reject(result, row, *message.failure, std::string(units_.text()));
      } else if (!reply) {
        out.Absorb(origins[row]);
      } else {
        bodies[row] = Cell::Copy(Kind::kBytes, reply->text, out.arena());
        is_json[row] = Cell::Boolean(reply->type == Body::Type::kJson);
        result.selection().push_back(row);
      }
    }
    out.Emit(result);
  }

 private:
  Origin OriginOfUnit(const Batch& batch, Outlet& out) {
    members_.clear();
    for (const Row row : units_.rows()) members_.push_back(batch.origin(row));
    return out.Merge(members_);
  }

  Mediating mediating_;
  Units units_;
  const bool replies_;
  std::vector<Origin> members_;
};

class EntireFileStep final : public Step {
 public:
  EntireFileStep(const Inbound& inbound, const Mediation& mediation) : mediating_(inbound, mediation) {}

  void Process(Batch& batch, Outlet& out) override {
    const Row row = batch.selection().front();
    const std::string_view content = batch.Record(row).text();
    Message& message = mediating_.NewMessage(out.file(), 1);
    try {
      message.SetContent(ContentTypeOf(out.file().name, content), content);
    } catch (const Error& error) {
      throw Error(Fault::kBadFile, error.what(), "check transport.vfs.ContentType, which may have a \"; charset=\"");
    }
    if (const std::optional<std::string>& failure = mediating_.Run()) throw Error(Fault::kBadFile, *failure);
    out.Absorb(batch.origin(row));
  }

 private:
  std::string_view ContentTypeOf(const std::string& name, std::string_view content) const {
    if (!mediating_.reading().content_type.empty()) return mediating_.reading().content_type;
    const std::string extension = AsciiLower(ExtensionOf(name));
    if (extension == ".json") return "application/json";
    const bool is_xml = extension.ends_with("xml") || (!extension.ends_with("txt") && Trim(content).starts_with('<'));
    return is_xml ? "text/xml" : "text/plain";
  }

  Mediating mediating_;
};

}  // namespace

StepPlan PlanMediation(const Inbound& inbound, const Mediation& mediation, Compiler& checker) {
  if (mediation.sequence.type != ConfigNode::Type::kNull) inbound.Entry(mediation.sequence, checker);
  const Reading& reading = inbound.reading;
  // Small enough that a slow script does not hold up commits, and that each call in flight has a batch of its own.
  constexpr size_t kRecordsInABatch = 128;
  const bool waits = checker.waits_for_servers;
  return {.make = [inbound, mediation]() -> std::unique_ptr<Step> {
            if (inbound.reading.is_streaming()) return std::make_unique<UnitStep>(inbound, mediation);
            return std::make_unique<EntireFileStep>(inbound, mediation);
          },
          .pacing = {.batch_records = waits || !reading.is_streaming() ? 1 : kRecordsInABatch,
                     .batch_multiple = reading.unit_records,
                     .workers = waits ? reading.parallelism : 1}};
}

}  // namespace millrace::wso2
