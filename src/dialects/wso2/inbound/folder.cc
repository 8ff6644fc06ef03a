#include "dialects/wso2/inbound/folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "config/report.h"
#include "data/json.h"
#include "dialects/wso2/inbound/shared_folder.h"
#include "dialects/wso2/inbound/vfs_uri.h"
#include "expr/java_regex.h"
#include "sources/folder.h"
#include "storage/path.h"

namespace millrace::wso2 {
namespace {

using namespace std::chrono_literals;

void ReadPolling(const Parameters& parameters, FolderOptions& options) {
  options.notice_changes = false;
  if (!parameters.Has("cronExpression")) {
    parameters.Require("interval");
    options.poll = std::max<Duration>(parameters.Millis("interval"), 10ms);
    return;
  }
  Reporting(parameters.Find("cronExpression")->place, parameters.problems(), [&] {
    std::string text = parameters.Text("cronExpression");
    // Quartz has a seventh field, for the year.
    if (std::ranges::count(text, ' ') == 6 && text.ends_with(" *")) text.resize(text.size() - 2);
    options.schedule.emplace(text, Schedule::Sunday::kOne);
  });
}

uint64_t LargestWanted(const Parameters& parameters) {
  const std::string text = parameters.Text("FileSizeLimit", "-1");
  if (!IsJsonNumber(text)) {
    parameters.Refuse("FileSizeLimit", "FileSizeLimit must be a count of bytes, not " + Quoted(text));
  }
  const double limit = std::strtod(text.c_str(), nullptr);
  return limit > 0 && limit < 1e19 ? static_cast<uint64_t>(std::ceil(limit)) - 1 : UINT64_MAX;
}

void ReadSelection(const Parameters& parameters, FolderOptions& options) {
  options.skip_temporary = false;
  if (const ConfigNode* pattern = parameters.Find("FileNamePattern")) {
    options.matches = [regex = CompileJavaRegex(*pattern, parameters.problems())](const std::string& name) {
      return regex.Matches(NameOf(name));
    };
  }
  options.stable_for = parameters.Millis("CheckSizeInterval", 1s);
  options.min_size = parameters.Flag("CheckSizeIgnoreEmpty") && options.stable_for > 0s ? 1 : 0;
  options.max_size = LargestWanted(parameters);
  options.min_age = parameters.Millis("MinimumAge");
  if (parameters.Millis("MaximumAge") > 0s) options.max_age = parameters.Millis("MaximumAge");
  if (options.min_age > options.max_age) {
    parameters.Refuse("MinimumAge", "no file can fit: MinimumAge is above MaximumAge");
  }

  using Order = FolderOptions::Order;
  const std::string_view sort =
      parameters.Choice("FileSortAttribute", {"NONE", "Name", "Size", "Lastmodifiedtimestamp"}, "NONE");
  options.order = sort == "Size" ? Order::kSize : sort == "Lastmodifiedtimestamp" ? Order::kTime : Order::kName;
  options.descending = !parameters.Flag("FileSortAscending", true) && sort != "NONE";
}

Disposal ReadMove(const Parameters& parameters, std::string_view name, Locator& locator, const FolderOptions& options) {
  const VfsUri target = *LocateParameter(parameters, name, locator);
  const std::optional<DatePattern> prefix = parameters.TimeFormat("MoveTimestampFormat");
  const std::optional<DatePattern> subfolder = parameters.TimeFormat("SubFolderTimestampFormat");
  Disposal move{.action = Disposal::Action::kMove,
                .folder = target.location,
                .make_folder = target.create_folder,
                .touch = parameters.Flag("UpdateLastModified")};

  // WSO2 puts no slash before the date, so without one it ends the name of the folder.
  std::string stem;
  if (subfolder && !target.ends_in_slash) {
    stem = NameOf(move.folder.path);
    move.folder.path = ParentOf(move.folder.path);
  }
  const bool is_source = move.folder.Uri() == options.root.Uri();
  if (is_source && subfolder && options.recursive) {
    parameters.Refuse(name, "the dated folders would be searched, and their files read again",
                      "put them in a folder of their own, and end its path with a slash");
  } else if (is_source && !subfolder && !(prefix && parameters.Has("FileNamePattern"))) {
    parameters.Refuse(name, "files moved into the source's own folder would be read again",
                      "move them to a sub-folder");
  }
  // Named by when it was opened, a file that a crash caught half-way goes to the same place.
  move.name = [prefix, subfolder, stem](const FileFacts& file) {
    return fmt::format("{}{}{}", subfolder ? stem + subfolder->Format(file.started) + "/" : "",
                       prefix ? prefix->Format(file.started) + "_" : "", NameOf(file.name));
  };
  return move;
}

// `event` is "Process" or "Failure".
Disposal ReadDisposal(const Parameters& parameters, const std::string& event, Locator& locator,
                      const FolderOptions& options) {
  const std::string name = "ActionAfter" + event;
  const std::string target = "MoveAfter" + event;
  const std::string_view action = parameters.Choice(name, {"DELETE", "MOVE", "NONE"}, "DELETE");
  if (!parameters.Has(name)) {
    parameters.Warn(
        name, fmt::format("{} is not set, so {} files are deleted", name, event == "Process" ? "completed" : "failed"));
  }
  if (action == "DELETE") return {.action = Disposal::Action::kDelete};
  if (action == "MOVE" && parameters.Has(target)) return ReadMove(parameters, target, locator, options);
  if (action == "MOVE") parameters.Warn(name, fmt::format("{} is not set, so files stay where they are", target));
  return {};
}

Customs CustomsOf(const Parameters& parameters, const Reading& reading, Locator& locator) {
  Customs customs{.failed_moves = FailedMoves(parameters, locator),
                  .suspended = parameters.endpoint().IsTrue("suspend")};
  if (customs.suspended) WarnAt(parameters.endpoint().place, "the endpoint is suspended, so it takes no files");
  if (!reading.is_streaming()) customs.largest_file = Reading::kLargestEntireFile;
  if (parameters.Choice("Locking", {"disable", "enable"}, "disable") == "disable") return customs;
  customs.locking = {.same_node_only = parameters.Flag("LockReleaseSameNode")};
  if (!parameters.Flag("AutoLockRelease")) return customs;
  customs.locking->release_after = parameters.Millis("AutoLockReleaseInterval");
  if (!parameters.Has("AutoLockReleaseInterval")) {
    parameters.Warn("AutoLockRelease", "AutoLockReleaseInterval is not set, so even a live node's lock is released");
  }
  return customs;
}

}  // namespace

SourcePlan PlanFolder(const Parameters& parameters, const Reading& reading, const std::optional<ReplyFile>& reply,
                      const ErrorFiles& errors, Locator& locator) {
  parameters.Require("FileURI");
  const VfsUri source = LocateParameter(parameters, "FileURI", locator).value_or(VfsUri{locator.Local("in")});
  FolderOptions options{.root = source.location, .recursive = source.recursive, .avoid = errors.Folders()};
  ReadPolling(parameters, options);
  ReadSelection(parameters, options);
  options.done = ReadDisposal(parameters, "Process", locator, options);
  options.failed = ReadDisposal(parameters, "Failure", locator, options);
  const Customs customs = CustomsOf(parameters, reading, locator);

  if (std::ranges::any_of(options.avoid, [&](const Location& folder) { return folder.Uri() == options.root.Uri(); })) {
    options.matches = [matches = options.matches](const std::string& name) {
      return !IsErrorFileName(name) && (!matches || matches(name));
    };
  }
  if (reply) {
    options.avoid.insert(options.avoid.end(),
                         {reply->folder, reply->folder / reply->json_name, reply->folder / reply->other_name});
  }
  if (customs.failed_moves.refuge()) options.avoid.push_back(*customs.failed_moves.refuge());
  options.avoid.push_back(locator.Local(std::string(NameOf(parameters.endpoint().place.file->name))));

  SourcePlan plan = PlanFolderSource(std::move(options));
  plan.make = [make = plan.make, customs] { return MakeSharedFolder(make(), customs); };
  plan.files_per_poll = std::max<int64_t>(parameters.Integer("FileProcessCount", 0), 0);
  plan.pause_between_files = parameters.Millis("FileProcessInterval");
  plan.changes_source = plan.changes_source || customs.locking;
  return plan;
}

}  // namespace millrace::wso2
