#include "dialects/wso2/inbound/parameters.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "config/report.h"

namespace millrace::wso2 {
namespace {

constexpr std::string_view kPrefix = "transport.vfs.";

constexpr std::string_view kPlainNames =
    "interval cronExpression sequential coordination scheduleType fileThrottlingType inbound.behavior";

constexpr std::string_view kPrefixedNames =
    // Selection.
    "FileURI FileNamePattern FileSortAttribute FileSortAscending FileProcessCount FileProcessInterval FileSizeLimit "
    "CheckSizeInterval CheckSizeIgnoreEmpty MinimumAge MaximumAge "
    // Reading.
    "Streaming StreamingMode StreamingInputFormat StreamingChunkSize StreamingParallelism StreamingCharset "
    "StreamingOutputProperty StreamingOutputVariable StreamingJsonPath StreamingCsvHasHeader StreamingCsvDelimiter "
    "StreamingCsvQuote StreamingAddHeadersToEachResult StreamingCsvDataTypes csvDataTypes ContentType "
    // Results.
    "ReplyFileURI ReplyFileName Append StreamingParseErrorAction StreamingParseErrorFolder "
    "StreamingMediationErrorAction StreamingMediationErrorFolder StreamingFileCompleteSequence "
    "StreamingFileFailureSequence StreamingCheckpointEnabled "
    // Afterwards.
    "ActionAfterProcess ActionAfterFailure MoveAfterProcess MoveAfterFailure MoveTimestampFormat "
    "SubFolderTimestampFormat CreateFolder UpdateLastModified MoveAfterFailedMove FailedRecordsFileName "
    "FailedRecordsFileDestination MoveFailedRecordTimestampFormat FailedRecordNextRetryDuration "
    // Locks and connections.
    "Locking AutoLockRelease AutoLockReleaseInterval LockReleaseSameNode MaxRetryCount ReconnectTimeout "
    "StreamingReadRetries StreamingReadRetryDelay SFTPIdentities SFTPIdentityPassPhrase SFTPUserDirIsRoot SFTPTimeout "
    "SFTPConnectTimeout "
    // These change nothing that a flow can see.
    "Build StreamingBufferSize StreamingCheckpointInterval ResolveHostsDynamically ActionAfterErrors MoveAfterErrors "
    "DistributedLock DistributedTimeout ClusterAware SendFileSynchronously waitTimeBeforeRead fileType";

// Each name as it is written, with the name that it is asked for by.
const std::map<std::string, std::string_view, std::less<>>& KnownNames() {
  static const auto known = [] {
    std::map<std::string, std::string_view, std::less<>> names;
    for (const std::string_view name : Split(kPlainNames, ' ')) names.emplace(name, name);
    for (const std::string_view name : Split(kPrefixedNames, ' ')) {
      names.emplace(fmt::format("{}{}", kPrefix, name), name);
    }
    return names;
  }();
  return known;
}

std::string FullName(std::string_view name) {
  return fmt::format("{}{}", KnownNames().contains(name) ? "" : kPrefix, name);
}

void WarnOfUnknown(const Element& parameter, std::string_view name) {
  std::vector<std::string_view> names;
  for (const auto& [full, brief] : KnownNames()) names.push_back(brief);
  const auto closest = ClosestMatch(name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0), names);
  WarnAt(parameter.place, fmt::format("the parameter {} is unknown and has no effect{}", Quoted(name),
                                      closest ? fmt::format("; did you mean {}?", FullName(*closest)) : ""));
}

}  // namespace

Parameters::Parameters(const Element& endpoint, Project& project, Problems& problems)
    : endpoint_(endpoint), problems_(problems) {
  for (const Element& list : endpoint.children) {
    for (const Element& parameter : list.children) Add(parameter, project);
  }
}

void Parameters::Add(const Element& parameter, Project& project) {
  if (parameter.name != "parameter") {
    return problems_.Add(parameter.place, fmt::format("<{}> is not a <parameter>", parameter.name));
  }
  const std::string name = parameter.Attribute("name");
  const auto known = KnownNames().find(name);
  if (known == KnownNames().end()) return WarnOfUnknown(parameter, name);

  std::optional<std::string> text = parameter.text;
  if (const ConfigNode* key = parameter.Find("key")) {
    text = project.Resource(key->text);
    if (!text) return problems_.Add(key->place, fmt::format("nothing has the key {}", Quoted(key->text)));
  }
  // A tab or a space can be a delimiter.
  const bool is_delimiter = known->second == "StreamingCsvDelimiter" && (*text == "\t" || *text == " ");
  const ConfigNode value = project.Substitute(
      ConfigNode::Scalar(is_delimiter ? *text : std::string(Trim(*text)), parameter.place), problems_);
  if (value.text.empty()) return;
  if (known->second == "SFTPIdentityPassPhrase") RegisterSecret(value.text);
  if (!values_.insert_or_assign(std::string(known->second), value).second) {
    Warn(known->second, fmt::format("{} is given twice; this one counts", name));
  }
}

const ConfigNode* Parameters::Find(std::string_view name) const {
  MILLRACE_CHECK(KnownNames().contains(FullName(name)));
  const auto found = values_.find(name);
  return found == values_.end() ? nullptr : &found->second;
}

const ConfigNode* Parameters::Require(std::string_view name) const {
  if (!Has(name)) Refuse(name, fmt::format("the endpoint needs the parameter {}", FullName(name)), "add it");
  return Find(name);
}

std::string Parameters::Text(std::string_view name, std::string_view fallback) const {
  return Has(name) ? Find(name)->text : std::string(fallback);
}

bool Parameters::Flag(std::string_view name, bool fallback) const {
  return Has(name) ? Choice(name, {"false", "true"}, "false") == "true" : fallback;
}

int64_t Parameters::Integer(std::string_view name, int64_t fallback) const {
  if (!Has(name)) return fallback;
  const std::string_view text = Find(name)->text;
  const std::optional<int64_t> number = ParseInteger(text.substr(text.starts_with('+') ? 1 : 0));
  if (!number) Refuse(name, fmt::format("{} must be a whole number, not {}", name, Quoted(text)));
  return number.value_or(fallback);
}

Duration Parameters::Millis(std::string_view name, Duration fallback) const {
  constexpr int64_t kCentury = 3'155'760'000'000;
  return Has(name) ? std::chrono::milliseconds(std::clamp<int64_t>(Integer(name, 0), 0, kCentury)) : fallback;
}

std::optional<DatePattern> Parameters::TimeFormat(std::string_view name, std::string_view fallback) const {
  const std::string pattern = Text(name, fallback);
  std::optional<DatePattern> format;
  if (!pattern.empty()) Reporting(PlaceOf(name), problems_, [&] { format.emplace(pattern, DatePattern::kLocalZone); });
  return format;
}

std::string_view Parameters::Choice(std::string_view name, Names choices, std::string_view otherwise) const {
  if (!Has(name)) return *choices.begin();
  for (const std::string_view choice : choices) {
    if (EqualsIgnoringCase(choice, Text(name))) return choice;
  }
  Warn(name, fmt::format("{} is {}, which is none of {}, so it counts as {}", name, Quoted(Text(name)),
                         Join(choices, ", "), otherwise));
  return otherwise;
}

const Place& Parameters::PlaceOf(std::string_view name) const {
  return Has(name) ? Find(name)->place : endpoint_.place;
}

void Parameters::Refuse(std::string_view name, std::string_view message, std::string_view hint) const {
  problems_.Add(PlaceOf(name), message, hint);
}

void Parameters::Warn(std::string_view name, std::string_view message) const {
  if (warnings_.emplace(message).second) WarnAt(PlaceOf(name), message);
}

}  // namespace millrace::wso2
