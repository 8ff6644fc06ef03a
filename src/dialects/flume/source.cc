#include "dialects/flume/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "base/utf8.h"
#include "config/report.h"
#include "dialects/flume/locate.h"
#include "expr/java_regex.h"
#include "format/charset.h"
#include "sources/folder.h"
#include "storage/path.h"

namespace millrace::flume {
namespace {

using namespace std::chrono_literals;
using enum OptionType;

// Times are in seconds.
const Spec& SourceSpec() {
  static const Spec spec{
      .name = "the VFS source",
      .options = {
          {.name = "work.dir", .type = kText, .help = "The folder to watch, as a path or a URI.", .required = true},
          {"includePattern", kText, "A regular expression, looked for anywhere in a file's name."},
          {"recursive.directory.search", kBoolean, "Watches sub-folders too.", "true"},
          {"process.discovered.files", kBoolean, "Reads what is there on the first run.", "true"},
          {"timeout.start.process", kInteger, "Holds a file until it is this old.", "0"},
          {"delay.between.runs", kInteger, "Between two looks at the folder.", "10"},
          {"post.process.file", kText, "move or delete."},
          {"processed.dir", kText, "Where files are moved."},
          {"timeout.start.post.process", kText, "How long a file must be quiet for that.", "-1"},
          {"status.file.dir", kText, "Where the state is kept."},
          {"keep.deleted.files.in.map", kBoolean, "Remembers a file that is gone.", "true"},
          {"timeout.file.old", kInteger, "For how long.", "86400"},
          {"initial.delay.post.process", kInteger, "No effect: there is no sweep."},
          {"files.check.per.run", kInteger, "No effect."},
          {"save.processed.files.onStop", kBoolean, "No effect: every commit saves."},
          {"save.processed.files.schedule", kBoolean, "Likewise."},
          {"time.interval.save.status", kInteger, "Likewise."},
          {"time.interval.save.data", kInteger, "Its earlier name."},
          {"max.count.map.files", kInteger, "No effect: a file that is gone is forgotten by age alone."},
      }};
  return spec;
}

class SourceReader {
 public:
  SourceReader(const Properties& source, Locator& locator)
      : source_(source), settings_(source.Read(SourceSpec())), locator_(locator) {
    source.AddNativeOptions(connection_);
    std::erase_if(connection_.children, [](const ConfigNode& option) { return option.key == "charset"; });
  }

  ReadOptions Reading() const {
    ReadOptions read{.format = InputFormat::kText, .rules = {.find_layout = false}};
    if (const ConfigNode* charset = source_.Find("millrace.charset")) {
      read.charset = charset->text;
      if (!IsKnownCharset(read.charset)) {
        source_.problems().Add(charset->place, "unknown charset " + Quoted(read.charset), "windows-1252, or UTF-16LE");
      }
    }
    return read;
  }

  FolderOptions Folder() const {
    FolderOptions options{.root = Locate("work.dir"),
                          .recursive = settings_.Boolean("recursive.directory.search"),
                          .skip_temporary = false,
                          .min_age = TimeOf(settings_, "timeout.start.process"),
                          .poll = std::max<Duration>(TimeOf(settings_, "delay.between.runs"), 100ms)};
    if (settings_.Has("includePattern")) {
      options.matches = [regex = CompileJavaRegex(settings_.Node("includePattern"), source_.problems())](
                            const std::string& name) { return regex.Search(AsUtf8(NameOf(name))); };
    }
    options.done = ReadDisposal();
    if (options.done.action == Disposal::Action::kMove && options.done.folder.Uri() == options.root.Uri()) {
      settings_.Refuse("processed.dir", "files that are moved into work.dir would be read again",
                       "name another folder");
    }
    return options;
  }

  Following FollowingFor(const FolderOptions& options) const {
    // The original sends a line that has no end at once, and loses the rest of it if there is any.
    constexpr Duration kPatienceWithLastLine = 60s;
    Following following{.finish_after = options.min_age > 0s ? options.min_age : kPatienceWithLastLine};
    if (options.done.action != Disposal::Action::kKeep) following.finish_after = QuietTime();
    const Duration memory = TimeOf(settings_, "timeout.file.old");
    following.forget_after = settings_.Boolean("keep.deleted.files.in.map") ? memory : options.poll;
    return following;
  }

  // A flow that read its own output would never end.
  void KeepOut(const Location& folder, const std::string& file_name, FolderOptions& options) const {
    if (folder.Uri() != options.root.Uri()) return options.avoid.push_back(folder);
    if (settings_.Has("work.dir") && (!options.matches || options.matches(file_name))) {
      settings_.Refuse("work.dir", "the source would read what the agent writes to that folder",
                       "write to another, or leave the output out with includePattern");
    }
  }

  std::string StateFolder(const std::string& name) const {
    const Location folder = settings_.Has("status.file.dir") ? Locate("status.file.dir") : TemporaryFolder();
    if (!folder.storage->is_local()) {
      settings_.Refuse("status.file.dir", "status.file.dir must be a local folder");
    } else if (settings_.Has("status.file.dir") && !Exists(folder.path)) {
      WarnAt(settings_.Node("status.file.dir").place,
             fmt::format("{} does not exist, so a run makes it and starts with no state", folder.path));
    } else if (const std::string status = (folder / (name + ".ser")).path; Exists(status)) {
      WarnAt(source_.place(), fmt::format("{} is not read, so lines that Flume has sent are sent once more unless "
                                          "process.discovered.files is false; remove it when that is settled",
                                          status));
    }
    return settings_.Has("status.file.dir") ? JoinPath(folder.path, ".millrace") : "";
  }

  const Settings& settings() const { return settings_; }

 private:
  static bool Exists(const std::string& path) {
    std::error_code unknown;
    return std::filesystem::exists(path, unknown);
  }

  Location TemporaryFolder() const { return locator_.Local("/tmp"); }  // Java's, whatever TMPDIR says.

  Location Locate(std::string_view name) const {
    return LocateFolder(settings_.Node(name), connection_, locator_, source_.problems());
  }

  // Zero if files are never put away.
  Duration QuietTime() const {
    const std::string text = settings_.Text("timeout.start.post.process");
    if (!ParseInteger(text)) {
      settings_.Refuse("timeout.start.post.process", "timeout.start.post.process cannot be " + Quoted(text), "seconds");
    }
    return settings_.Integer("timeout.start.post.process") > 0 ? TimeOf(settings_, "timeout.start.post.process") : 0s;
  }

  Disposal ReadDisposal() const {
    const std::string action = settings_.Text("post.process.file");
    const Place place = settings_.Node("post.process.file").place;
    const Duration quiet = QuietTime();
    if (action.empty() || action == "none") return {};
    if (action != "move" && action != "delete") {
      settings_.Refuse("post.process.file", "post.process.file cannot be " + Quoted(action),
                       "move or delete, in lower case");
      return {};
    }
    if (quiet == 0s) {
      WarnAt(place, fmt::format("timeout.start.post.process is not above 0, so no file is ever {}d", action));
      return {};
    }
    if (action == "delete") return {.action = Disposal::Action::kDelete};
    if (!settings_.Has("processed.dir")) WarnAt(place, "processed.dir is not set, so files are moved to /tmp");
    return {.action = Disposal::Action::kMove,
            .folder = settings_.Has("processed.dir") ? Locate("processed.dir") : TemporaryFolder(),
            .name = [](const FileFacts& file) { return std::string(NameOf(file.name)); },
            .make_folder = false};
  }

  const Properties& source_;
  const Settings settings_;
  Locator& locator_;
  ConfigNode connection_ = ConfigNode::Map(source_.place());
};

}  // namespace

std::string ReadSource(const Properties& source, const std::string& name, const std::shared_ptr<Journal>& journal,
                       Locator& locator, Flow& flow) {
  const SourceReader reader(source, locator);
  FolderOptions options = reader.Folder();
  options.on_scan = std::bind_front(&Journal::NoteScan, journal);
  options.avoid.push_back(locator.Local(std::string(NameOf(source.place().file->name))));
  for (const Location& folder : flow.reject_folders) reader.KeepOut(folder, "a.rejects.jsonl", options);
  for (const Node& node : flow.nodes) {
    const auto* sink = std::get_if<SinkPlan>(&node.plan);
    if (sink == nullptr) continue;
    for (const Location& folder : sink->folders) reader.KeepOut(folder, sink->file_name, options);
  }

  const Following following = reader.FollowingFor(options);
  flow.source = PlanFollowedFolder(std::move(options), following);
  flow.source.skip_existing = !reader.settings().Boolean("process.discovered.files");
  flow.read = reader.Reading();
  flow.read_signature = flow.read.charset;
  return reader.StateFolder(name);
}

}  // namespace millrace::flume
