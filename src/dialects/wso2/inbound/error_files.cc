#include "dialects/wso2/inbound/error_files.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "dialects/wso2/inbound/vfs_uri.h"
#include "format/charset.h"
#include "sinks/reject_files.h"
#include "storage/path.h"

namespace millrace::wso2 {
namespace {

constexpr std::string_view kParseMarker = ".parse.fail";
constexpr std::string_view kMediationMarker = ".mediation.fail";

bool IsParseError(const Reject& reject) { return reject.stage == Reject::Stage::kParse; }

RejectFile ErrorFile(const Location& folder, bool of_parsing, const std::string& charset) {
  const auto name = [of_parsing](const FileFacts& file, int /*number*/) {
    return fmt::format("{}{}{}", StemOf(file.name), of_parsing ? kParseMarker : kMediationMarker,
                       ExtensionOf(file.name));
  };
  const auto encode = [of_parsing, charset](const FileFacts& /*file*/, const Reject& reject, Buffer& out) {
    if (IsParseError(reject) != of_parsing) return;
    const auto append = [&](std::string_view text) {
      charset.empty() ? out.Append(text) : out.Append(EncodeText(text, charset));
    };
    const SourceRecord& record = reject.records[0];
    record.is_text ? append(of_parsing ? record.raw : reject.item) : out.Append(record.raw);
    append("\n");
  };
  return {.folder = folder, .name = name, .encode = encode, .numbered = false};
}

// Always three, each in its place, so that their receipts still fit after a change of the parameters.
std::vector<RejectFile> FilesFor(const ErrorFiles& errors) {
  const auto own_file = [&](const ErrorFiles::Policy& policy, bool of_parsing) {
    RejectFile file = ErrorFile(policy.folder.value_or(errors.native_folder), of_parsing, errors.charset);
    if (!policy.keeps || !policy.folder) file.encode = [](const FileFacts&, const Reject&, Buffer&) {};
    return file;
  };
  RejectFile native = NativeRejectFile(errors.native_folder);
  native.encode = [errors, encode = native.encode](const FileFacts& file, const Reject& reject, Buffer& out) {
    const ErrorFiles::Policy& policy = IsParseError(reject) ? errors.parse : errors.mediation;
    if (policy.keeps && !policy.folder) encode(file, reject, out);
  };
  return {own_file(errors.parse, true), own_file(errors.mediation, false), native};
}

class LoggedErrors final : public RejectSink {
 public:
  explicit LoggedErrors(const ErrorFiles& errors) : errors_(errors), files_(MakeRejectFiles(FilesFor(errors))) {}

  void Recover(const Recovery& recovery) override { files_->Recover(recovery); }
  void EndFile(Ending ending) override { files_->EndFile(ending); }
  std::unique_ptr<Staged> Stage(bool closing) override { return files_->Stage(closing); }

  void BeginFile(const FileScope& file) override {
    name_ = file.facts.name;
    files_->BeginFile(file);
  }

  void Write(std::span<const Reject> rejects) override {
    for (const Reject& reject : rejects) {
      const SourceRecord& first = reject.records.front();
      const uint64_t last = reject.records.back().number;
      const bool is_kept = (IsParseError(reject) ? errors_.parse : errors_.mediation).keeps;
      LogWarning(
          "{}:{}: {} failed {}{}: {}", name_, first.line,
          first.number == last ? fmt::format("record {}", last) : fmt::format("records {} to {}", first.number, last),
          IsParseError(reject) ? "to parse" : "in mediation", is_kept ? "" : " (dropped)", reject.reason);
    }
    files_->Write(rejects);
  }

 private:
  const ErrorFiles errors_;
  const std::unique_ptr<RejectSink> files_;
  std::string name_;
};

}  // namespace

std::vector<Location> ErrorFiles::Folders() const {
  std::vector<Location> folders;
  for (const Policy* policy : {&parse, &mediation}) {
    const Location folder = policy->folder.value_or(native_folder);
    if (policy->keeps && (folders.empty() || folders[0].Uri() != folder.Uri())) folders.push_back(folder);
  }
  return folders;
}

ErrorFiles ErrorFilesOf(const Parameters& parameters, const Reading& reading, Locator& locator) {
  ErrorFiles errors{.native_folder = locator.Local("rejects")};
  if (!reading.is_streaming()) return errors;
  if (!EqualsIgnoringCase(reading.options.charset, "UTF-8")) errors.charset = reading.options.charset;
  const auto policy = [&](std::string_view action, Names folders) {
    ErrorFiles::Policy read{.keeps = parameters.Choice(action, {"MOVE", "DROP"}, "DROP") == "MOVE"};
    for (const std::string_view name : folders) {
      if (!read.folder && parameters.Has(name)) read.folder = LocateParameter(parameters, name, locator)->location;
    }
    return read;
  };
  errors.parse = policy("StreamingParseErrorAction", {"StreamingParseErrorFolder", "MoveAfterFailure"});
  errors.mediation = policy("StreamingMediationErrorAction",
                            {"StreamingMediationErrorFolder", "StreamingParseErrorFolder", "MoveAfterFailure"});
  return errors;
}

std::unique_ptr<RejectSink> MakeErrorFiles(const ErrorFiles& errors) { return std::make_unique<LoggedErrors>(errors); }

bool IsErrorFileName(std::string_view name) {
  return StemOf(name).ends_with(kParseMarker) || StemOf(name).ends_with(kMediationMarker);
}

}  // namespace millrace::wso2
