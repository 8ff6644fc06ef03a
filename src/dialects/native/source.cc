#include "dialects/native/source.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "dialects/native/checks.h"
#include "expr/path_template.h"
#include "expr/regex.h"
#include "sources/http.h"
#include "sources/kafka.h"
#include "storage/path.h"
#include "storage/uri.h"

namespace millrace {
namespace {

using enum OptionType;

const Spec& DisposalSpec() {
  static const Spec spec{
      .name = "done and failed",
      .summary =
          "What becomes of a finished file: `keep`, `delete`, or `{move: FOLDER}`. A move never replaces a "
          "file; it numbers the name.",
      .options =
          {
              {.name = "action",
               .type = kChoice,
               .help = "`move` if there is a folder, and otherwise `keep`.",
               .choices = {"keep", "delete", "move"}},
              {"move", kText, "The folder, as a path or a URI. It may hold expressions, such as a date."},
              {"name", kText, "The file's new name, with expressions. By default it keeps its name and sub-folder."},
              {.name = "connection",
               .type = kSection,
               .help = "How to reach a server. The source's, if it is the same server.",
               .section = &ConnectionSpec()},
          },
      .shorthand = "action",
      .example = "done: {move: \"done/${date_format(now(), 'yyyy/MM')}\"}",
  };
  return spec;
}

std::string_view ServerOf(std::string_view uri) {
  return IsUri(uri) ? uri.substr(0, uri.find('/', uri.find("://") + 3)) : "";
}

Disposal ReadDisposal(const Settings& source, const Settings& settings, const Location& root, Locator& locator) {
  const std::string action = settings.Has("action") ? settings.Text("action") : settings.Has("move") ? "move" : "keep";
  if (action != "move") {
    for (const char* option : {"move", "name", "connection"}) {
      if (settings.Has(option)) settings.Refuse(option, fmt::format("{} does not go with {}", option, action));
    }
    return {.action = action == "keep" ? Disposal::Action::kKeep : Disposal::Action::kDelete};
  }
  if (settings.Text("move").empty()) {
    settings.Refuse("action", "a move needs a folder", "write it as {move: done}");
    return {};
  }

  ConfigNode folder = settings.Node("move");
  if (!folder.text.ends_with('/')) folder.text += '/';
  folder.text += "${file_name()}";
  PathTemplate path = PathTemplate::SplitOff(folder, settings.problems());
  Disposal disposal{.action = Disposal::Action::kMove, .folder = LocateBeside(source, folder, settings, locator)};
  if (disposal.folder.Uri() == root.Uri()) {
    settings.Refuse("move", "files moved into the source's own folder would be read again",
                    "move them to a sub-folder");
  }
  ConfigNode name_node = settings.Node("name");
  const std::optional<PathTemplate> name =
      settings.Has("name") ? std::optional(PathTemplate::SplitOff(name_node, settings.problems())) : std::nullopt;
  if (name && name->text() != settings.Text("name")) {
    settings.Refuse("name", "a name cannot start with a folder", "put the folder in move");
  }
  disposal.name = [path = std::move(path), name](const FileFacts& file) {
    FileFacts plain = file;  // Only the folders of `path` are wanted, and a file's name can have its own.
    plain.name = NameOf(file.name);
    std::string folders = path.Render(plain);
    folders.resize(folders.rfind('/') + 1);
    return folders + (name ? name->Render(file) : file.name);
  };
  return disposal;
}

std::function<bool(const std::string&)> ReadMatch(const Settings& source) {
  if (!source.Has("match") && !source.Has("regex")) return nullptr;
  const std::optional<Regex> regex =
      source.Has("regex") ? std::optional(Regex::Compile(source.Node("regex"), source.problems())) : std::nullopt;
  return [globs = source.TextList("match"), regex](const std::string& path) {
    const auto fits = [&](const std::string& glob) { return FitsGlob(path, glob); };
    return (globs.empty() || std::ranges::any_of(globs, fits)) &&
           (!regex || regex->Matches(NameOf(path)) || regex->Matches(path));
  };
}

void ReadPoll(const Settings& source, FolderOptions& options) {
  const std::string text = source.Text("poll");
  if (Trim(text).find(' ') == std::string_view::npos) {
    options.poll = ParseDuration(text).value_or(Duration::zero());
    if (options.poll > Duration::zero()) return;
    return source.Refuse("poll", fmt::format("poll cannot be {}", Quoted(text)),
                         "an interval such as 10s, or a schedule such as \"0 6 * * *\"");
  }
  try {
    options.schedule.emplace(text);
  } catch (const Error& error) {
    source.Refuse("poll", error.what(), error.hint());
  }
}

std::optional<Following> ReadFollowing(const Settings& source, const FolderOptions& options) {
  const bool follows = source.Boolean("follow");
  for (const char* option : {"finish_after", "forget_after"}) {
    if (!follows && source.Has(option)) source.Refuse(option, "this is for files that grow", "add follow: true");
  }
  if (!follows) return std::nullopt;
  for (const char* option : {"marker", "files_per_poll"}) {
    if (source.Has(option)) source.Refuse(option, fmt::format("{} does not go with follow", option));
  }
  if (options.done.action != Disposal::Action::kKeep && !source.Has("finish_after")) {
    source.Refuse("done", "a followed file is never done unless it may go quiet", "add finish_after: 1h");
  }
  return Following{source.Has("finish_after") ? std::optional(source.Interval("finish_after")) : std::nullopt,
                   source.Interval("forget_after")};
}

}  // namespace

bool FitsGlob(const std::string& path, const std::string& glob) {
  const bool has_folder = glob.find('/') != std::string::npos;
  const bool any_folder = glob.starts_with("**/") && glob.find('/', 3) == std::string::npos;
  const std::string subject = has_folder && !any_folder ? path : std::string(NameOf(path));
  return fnmatch(glob.c_str() + (any_folder ? 3 : 0), subject.c_str(), FNM_CASEFOLD) == 0;
}

const Spec& SourceSpec() {
  static const Spec spec{
      .name = "source",
      .summary = "A folder that files are dropped on, a single file, the pages of an API, or Kafka topics.",
      .options =
          {
              {.name = "uri",
               .type = kText,
               .help = "A path, or a `file`, `sftp`, `ftp`, `ftps`, `smb`, `s3`, `webhdfs` or `hdfs` URI; for an API, "
                       "the `http` or `https` URL of its first page."},
              {"match", kTextList,
               "Globs, in any letter case, of which a file's name must fit one. A glob with a `/` is held against the "
               "path below the folder."},
              {"regex", kText, "A regular expression that the whole name, or that whole path, must match."},
              {"recursive", kBoolean, "Whether to look in sub-folders.", "false"},
              {"skip_temporary", kBoolean,
               "Whether to pass over hidden names, and those of unfinished uploads such as `*.tmp` and `*.part`.",
               "true"},
              {"min_size", kSize, "Smaller files are ignored."},
              {"max_size", kSize, "Larger files are ignored."},
              {"min_age", kDuration, "A file that was modified more recently waits."},
              {"max_age", kDuration, "A file that was modified longer ago is ignored."},
              {"stable_for", kDuration,
               "How long a file's size and time must be seen not to change. By default 2s, or 60s on a server, or 0s "
               "with a marker or `follow`."},
              {"marker", kText,
               "A file waits for another that says it is whole: `.done` waits for `a.csv.done`, and `*.done` for "
               "`a.done`. The marker is moved or deleted with its file."},
              {"sha256", kText,
               "With `true`, `a.csv` waits for `a.csv.sha256`, and fails unread if that is not its SHA-256. Another "
               "ending is given as for `marker`. See docs/checks.md.",
               "false"},
              {"skip_duplicates", kBoolean,
               "A file whose bytes were delivered before, under any name, is put away as done without being read.",
               "false"},
              {.name = "sort",
               .type = kChoice,
               .help = "The order in which files are read.",
               .fallback = "name",
               .choices = {"name", "size", "time"}},
              {"descending", kBoolean, "Reverses that order.", "false"},
              {"poll", kText,
               "An interval, or a cron schedule in local time. With an interval, a local file is also noticed as soon "
               "as it is written.",
               "10s"},
              {"files_per_poll", kInteger, "The most files to start between two polls; 0 is no limit.", "0"},
              {.name = "start",
               .type = kChoice,
               .help = "`new` skips the files that are there on the first run.",
               .fallback = "all",
               .choices = {"all", "new"}},
              {"follow", kBoolean, "Whether files keep growing, and may be rotated.", "false"},
              {"finish_after", kDuration,
               "With `follow`: a file that has not changed for this long is completed, and `done` applies to it."},
              {"forget_after", kDuration, "With `follow`: how long a file that is gone is remembered.", "24h"},
              {.name = "done", .type = kSection, .help = "For a completed file.", .section = &DisposalSpec()},
              {.name = "failed", .type = kSection, .help = "For a file that is at fault.", .section = &DisposalSpec()},
              {.name = "connection", .type = kSection, .help = "How to reach a server.", .section = &ConnectionSpec()},
              {.name = "http",
               .type = kSection,
               .help = "For an API, in place of all the above.",
               .section = &HttpSourceSpec()},
              {.name = "kafka",
               .type = kSection,
               .help = "For topics, in place of all the above.",
               .section = &KafkaSourceSpec()},
          },
      .shorthand = "uri",
      .example = "source: {uri: in, match: \"*.csv\", done: {move: done}}",
  };
  return spec;
}

Location LocateBeside(const Settings& source, const ConfigNode& uri, const Settings& section, Locator& locator) {
  const std::string source_uri = source.Text("uri");
  const bool borrows = !section.Has("connection") && IsUri(uri.text) && ServerOf(uri.text) == ServerOf(source_uri);
  return locator.Locate(uri, (borrows ? source : section).Section("connection"));
}

FolderOptions ReadFolderOptions(const Settings& source, Locator& locator) {
  using Order = FolderOptions::Order;
  const std::string sort = source.Text("sort");
  FolderOptions options{.root = locator.Locate(source.Node("uri"), source.Section("connection")),
                        .recursive = source.Boolean("recursive"),
                        .matches = ReadMatch(source),
                        .skip_temporary = source.Boolean("skip_temporary"),
                        .min_size = source.Size("min_size"),
                        .max_size = source.Has("max_size") ? source.Size("max_size") : UINT64_MAX,
                        .min_age = source.Interval("min_age"),
                        .max_age = source.Has("max_age") ? source.Interval("max_age") : Duration::max(),
                        .stable_for = source.Interval("stable_for"),
                        .marker = source.Text("marker"),
                        .sidecar = SidecarEnding(source),
                        .order = sort == "name"   ? Order::kName
                                 : sort == "size" ? Order::kSize
                                                  : Order::kTime,
                        .descending = source.Boolean("descending")};
  if (!source.Has("stable_for") && options.marker.empty() && !source.Boolean("follow")) {
    options.stable_for = std::chrono::seconds(options.root.storage->is_local() ? 2 : 60);
  }
  if (source.Has("marker") &&
      (options.marker.size() < 2 || options.marker.find_first_of("*/", 1) != std::string::npos)) {
    source.Refuse("marker", "a marker is the ending of a name", "\".done\", or \"*.done\" to replace the extension");
  }
  if (options.min_size > options.max_size) source.Refuse("min_size", "no file can fit: min_size is above max_size");
  if (options.min_age > options.max_age) source.Refuse("min_age", "no file can fit: min_age is above max_age");
  for (const std::string& glob : source.TextList("match")) {
    if (glob.find('/') != std::string::npos && !options.recursive) {
      source.Refuse("match", "this glob is for sub-folders, which are not searched", "add recursive: true");
    }
    if (glob.find('{') < glob.find(',') && glob.find(',') != std::string::npos) {
      source.Refuse("match", "a glob has no {a,b} choice", "give a list, such as [\"*.csv\", \"*.tsv\"]");
    }
  }
  if (options.root.path.find('*') != std::string::npos) {
    source.Refuse("uri", "uri is a folder or a file, and takes no *", "give the folder here, and the pattern as match");
  }
  ReadPoll(source, options);
  options.done = ReadDisposal(source, source.Section("done"), options.root, locator);
  options.failed = ReadDisposal(source, source.Section("failed"), options.root, locator);
  return options;
}

SourcePlan PlanSource(const Settings& source, FolderOptions options) {
  const std::optional<Following> following = ReadFollowing(source, options);
  SourcePlan plan =
      following ? PlanFollowedFolder(std::move(options), *following) : PlanFolderSource(std::move(options));
  plan.files_per_poll = source.Integer("files_per_poll");
  plan.skip_existing = source.Text("start") == "new";
  return plan;
}

}  // namespace millrace
