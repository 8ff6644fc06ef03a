// Files and folders of this machine.

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <thread>

#include "base/checksum.h"
#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/console.h"
#include "dialects/gingester/transformers/streams.h"
#include "dialects/gingester/transformers/time.h"
#include "engine/circuit/queue.h"
#include "expr/java_regex.h"
#include "format/repair.h"
#include "storage/descriptor.h"
#include "storage/local.h"
#include "storage/path.h"

namespace millrace::gingester {
namespace {

namespace fs = std::filesystem;

Storage& Disk() {
  static const std::shared_ptr<Storage> disk = MakeLocalStorage();
  return *disk;
}

void Check(const std::error_code& error, std::string_view action, const std::string& path) {
  if (error) throw SystemError(error.value(), action, path);
}

// With no doubled or trailing slash.
Item PathItem(std::string text) {
  if (text.find('\0') != std::string::npos) throw Thrown("InvalidPathException", "a path cannot hold a NUL");
  text.erase(std::ranges::unique(text, [](char a, char b) { return a == '/' && b == '/'; }).begin(), text.end());
  if (text.size() > 1 && text.ends_with('/')) text.pop_back();
  return Item::Text(std::move(text), kPath);
}

// The empty path is the working directory.
std::string Name(const Item& path) { return path.text().empty() ? "." : path.text(); }

Item Absolute(const Item& path) {
  static const std::string here = fs::current_path();
  return path.text().starts_with('/') ? path : PathItem(here + "/" + path.text());
}

Stash About(const Item& path) {
  return {{"description", path}, {"path", MapOf({{"absolute", Absolute(path)}, {"tail", Descend(path, "fileName")}})}};
}

FileStat Examine(const Item& path) {
  const std::optional<FileStat> stat = Disk().Stat(Name(path));
  if (!stat) throw SystemError(ENOENT, "examine", path.text());
  return *stat;
}

void MakeFolders(const Item& folder) {
  std::error_code error;
  if (!folder.is_null()) fs::create_directories(Name(folder), error);
  Check(error, "make the folder", Display(folder));
}

Behaviour PathDef(Setup& s) {
  const auto part = [&](std::string_view name) { return s.Has(name) ? s.Template(name) : Text(*JsonText("")); };
  if (!s.Has("untrusted")) s.Get("trusted");
  return [trusted = part("trusted"), untrusted = part("untrusted")](V v) {
    const std::string base = trusted(v);
    const fs::path below = fs::path(untrusted(v)).lexically_normal();
    if (below.is_absolute() || (!below.empty() && *below.begin() == "..")) {
      Fail(fmt::format("the path {} leads out of {}", Quoted(below.string()), Quoted(base)));
    }
    const Item path = PathItem(below.empty() || below == "." ? base : (base / below).string());
    v.Emit(path, About(path));
  };
}

std::string GlobAsRegex(std::string_view glob) {
  std::string regex = "(?s)";
  bool in_choice = false;
  for (size_t at = 0; at < glob.size(); ++at) {
    const char byte = glob[at];
    if (const size_t end = byte == '[' ? glob.find(']', at + 2) : 0; byte == '[') {
      if (end == std::string_view::npos) Refuse(fmt::format("the glob {} lacks a ]", Quoted(glob)));
      const bool negates = glob[at + 1] == '!';
      const std::string members =
          ReplaceAll(glob.substr(at + (negates ? 2 : 1), end - at - (negates ? 2 : 1)), "\\", "\\\\");
      regex += fmt::format("(?!/)[{}{}]", negates ? "^" : "", ReplaceAll(ReplaceAll(members, "^", "\\^"), "[", "\\["));
      at = end;
    } else if (glob.substr(at).starts_with("**")) {
      regex += ".*";
      ++at;
    } else if (byte == '*' || byte == '?') {
      regex += byte == '?' ? "[^/]" : "[^/]*";
    } else if (byte == '{' || (in_choice && (byte == ',' || byte == '}'))) {
      regex += byte == '{' ? "(?:" : byte == ',' ? "|" : ")";
      in_choice = byte != '}';
    } else {
      if (byte == '\\' && at + 1 < glob.size()) ++at;
      regex.append(std::ispunct(static_cast<uint8_t>(glob[at])) != 0 ? 1 : 0, '\\') += glob[at];
    }
  }
  return regex;
}

class Search {
 public:
  explicit Search(const Setup& s)
      : root_(s.Template("root")), finds_folders_(s.Flag("findDirs")), checks_root_(s.Flag("checkRootIsDir")) {
    for (const Json& glob : s.List("globs")) {
      patterns_.push_back(Prepared<Pattern>(Text(*glob), [warns = s.Flag("checkGlobs")](const std::string& text) {
        if (warns && (text.starts_with('/') || text.starts_with("./") || text.starts_with("../"))) {
          Say(LogLevel::kWarning, fmt::format("the glob {} can match nothing; put its folder in root", Quoted(text)));
        }
        return Pattern{Regex(GlobAsRegex(text)), text.find("**") != std::string::npos
                                                     ? SIZE_MAX
                                                     : static_cast<size_t>(std::ranges::count(text, '/'))};
      }));
    }
    for (const Json& regex : s.List("regexes")) {
      patterns_.push_back(
          Prepared<Pattern>(Text(*regex), [](const std::string& text) { return Pattern{JavaRegex(text)}; }));
    }
    if (patterns_.empty()) patterns_.emplace_back([all = Pattern{Regex("(?s).*")}](V) { return all; });
  }

  void operator()(V v) const {
    const Item root = Absolute(PathItem(root_(v)));
    if (const std::optional<FileStat> stat = Disk().Stat(root.text()); !stat || !stat->is_folder) {
      if (checks_root_) throw SystemError(stat ? ENOTDIR : ENOENT, "search", root.text());
      return;
    }
    std::vector<Pattern> patterns;
    patterns.reserve(patterns_.size());
    for (const auto& pattern : patterns_) patterns.push_back(pattern(v));
    Walk(root.text(), "", 0, patterns, v);
  }

 private:
  struct Pattern {
    Regex regex;
    size_t depth = SIZE_MAX;  // Of the deepest folder that can hold a match.
  };

  void Walk(const std::string& root, const std::string& folder, size_t depth, const std::vector<Pattern>& patterns,
            V v) const {
    std::vector<FileStat> entries;
    try {
      entries = Disk().List(root + "/" + folder);
    } catch (const Error& error) {
      return v.out.Fail(v.context, error);
    }
    std::ranges::sort(entries, {}, &FileStat::name);
    for (const FileStat& entry : entries) {
      circuit::HeedInterrupt();
      const std::string relative = folder + entry.name;
      const auto matches = [&, name = RepairUtf8(relative)](const Pattern& pattern) {
        return pattern.regex.Matches(name);
      };
      if ((finds_folders_ || !entry.is_folder) && std::ranges::any_of(patterns, matches)) {
        const Item path = PathItem(root + "/" + relative);
        Stash facts{{"absolute", path}, {"relative", PathItem(relative)}, {"tail", PathItem(entry.name)}};
        if (finds_folders_) facts.emplace_back("isDirectory", Item::Boolean(entry.is_folder));
        v.Emit(path, {{"description", Item::Text(relative)}, {"path", MapOf(facts)}});
      }
      if (entry.is_folder && std::ranges::max(patterns, {}, &Pattern::depth).depth > depth) {
        Walk(root, relative + "/", depth + 1, patterns, v);
      }
    }
  }

  Text root_;
  std::vector<std::function<Pattern(V)>> patterns_;
  bool finds_folders_;
  bool checks_root_;
};

// Tells a reader of a file that is still being written when it is complete.
struct Monitor final : circuit::Thing {
  enum class State { kWriting, kClosed, kAbandoned };

  explicit Monitor(Item file) : path(std::move(file)) {}
  std::string Show() const override { return "monitor"; }

  void End(State how) {
    State writing = State::kWriting;
    if (!state.compare_exchange_strong(writing, how)) return;
    for (const auto& read : std::exchange(readers, {})) read();
  }

  const Item path;
  const std::thread::id writer = std::this_thread::get_id();
  std::atomic<State> state = State::kWriting;
  std::vector<std::function<void()>> readers;  // Those on the writer's own thread, which cannot wait for it.
};

void OpenFile(V v) {
  static const Key key("monitor");
  const Item found = key.Find(v.context);
  auto* monitor = found.type() == kThing ? dynamic_cast<Monitor*>(&found.thing()) : nullptr;
  if (monitor != nullptr && (monitor->state != Monitor::State::kWriting || Absolute(v.in) != Absolute(monitor->path))) {
    monitor = nullptr;
  }

  const Item stream =
      circuit::InputOf([file = std::shared_ptr(Disk().OpenRead(Name(v.in), 0)), found, monitor](std::span<char> into) {
        for (;;) {
          const Monitor::State state = monitor != nullptr ? monitor->state.load() : Monitor::State::kClosed;
          const size_t count = file->Read(into);
          if (count > 0 || state == Monitor::State::kClosed) return count;
          if (state == Monitor::State::kAbandoned) {
            throw Error(Fault::kBadFile, "the file was cut short, because its producer failed");
          }
          const circuit::WorkQueue::Stall stall;
          circuit::Sleep(std::chrono::milliseconds(5));
        }
      });
  if (monitor == nullptr || monitor->writer != std::this_thread::get_id()) return v.Emit(stream);
  monitor->readers.emplace_back([out = v.out, context = v.context, stream] { out.Emit(context, stream); });
}

class FileWriter {
 public:
  FileWriter(const Setup& s, bool overwrites)
      : makes_folders_(s.Flag("mkdirs")), buffer_size_(s.Integer("bufferSize", 0)) {
    static const std::map<std::string, int> kOptions{{"CREATE_NEW", O_CREAT | O_EXCL},
                                                     {"CREATE", O_CREAT},
                                                     {"APPEND", O_APPEND},
                                                     {"TRUNCATE_EXISTING", O_TRUNC},
                                                     {"WRITE", 0},
                                                     {"SYNC", O_SYNC},
                                                     {"DSYNC", O_DSYNC}};
    for (const std::string& option : s.Strings("openOptions")) {
      if (!kOptions.contains(option)) Refuse(fmt::format("the open option {} is not supported", Quoted(option)));
      flags_ |= kOptions.at(option);
    }
    if (s.Strings("openOptions").empty()) flags_ |= O_CREAT | (overwrites || s.Has("openOptions") ? O_TRUNC : O_EXCL);
  }

  std::shared_ptr<circuit::Output> Open(const Item& path) const {
    if (makes_folders_) MakeFolders(Descend(path, "parent"));
    const auto file = std::make_shared<Descriptor>(open(path.text().c_str(), flags_, 0666));
    if (!*file) throw SystemError(errno, "open", path.text());
    const auto write = [file, path](std::string_view bytes) { WriteAll(file->get(), bytes, path.text()); };
    const auto finish = [file, path] {
      if (close(file->Release()) != 0) throw SystemError(errno, "close", path.text());
    };
    return std::make_shared<circuit::Output>(circuit::Destination(write, finish), buffer_size_);
  }

 private:
  int flags_ = O_WRONLY | O_CLOEXEC;
  bool makes_folders_;
  size_t buffer_size_;
};

template <bool kOverwrites>
Behaviour WriteSink(Setup& s) {
  return [writer = FileWriter(s, kOverwrites), name = s.Template("path")](V v) {
    const Item path = PathItem(name(v));
    const auto file = writer.Open(path);
    const auto monitor = std::make_shared<Monitor>(path);
    const std::shared_ptr<Monitor> writing(monitor.get(),
                                           [monitor](Monitor*) { monitor->End(Monitor::State::kAbandoned); });
    Stash stash = About(path);
    stash.emplace_back("monitor", Item::Of(kThing, monitor));
    v.Emit(path, std::move(stash));
    v.in.sink().Attach(circuit::Destination([file](std::string_view bytes) { file->Write(bytes); },
                                            [file, writing] {
                                              file->Close();
                                              writing->End(Monitor::State::kClosed);
                                            }));
  };
}

template <bool kOverwrites>
Behaviour WriteInput(Setup& s) {
  return [writer = FileWriter(s, kOverwrites), name = s.Template("path")](V v) {
    const Item path = PathItem(name(v));
    const auto file = writer.Open(path);
    v.in.input().Drain([&](std::string_view bytes) { file->Write(bytes); });
    file->Close();
    v.Emit(path, About(path));
  };
}

// False if something is there already.
bool Move(const std::string& from, const std::string& to) {
  try {
    if (Disk().Rename(from, to)) return true;
    Disk().PutWhole(Disk(), from, fs::absolute(to), RandomToken());
    Disk().Remove(from);
    return true;
  } catch (const Error& error) {
    if (error.fault() != Fault::kExists) throw;
    return false;
  }
}

Behaviour PathMove(Setup& s) {
  enum Strategy : size_t { kNone, kStemCounter, kRerender };
  return [name = s.Template("path"), makes_folders = s.Flag("mkdirs"),
          strategy = s.Choice("collisionStrategy", {"none", "stemCounter", "rerender"})](V v) {
    const Item first = PathItem(name(v));
    Item path = first;
    for (int64_t collisions = 1;; ++collisions) {
      if (makes_folders) MakeFolders(Descend(path, "parent"));
      if (Absolute(path) == Absolute(v.in) || Move(v.in.text(), path.text())) return v.Emit(path, About(path));
      std::string next = path.text();
      if (strategy == kRerender) next = name(With(v.context, {{"collisions", Item::Int(collisions)}}), v.in);
      if (strategy == kStemCounter) {
        next = first.text();
        next.insert(std::min(next.find('.', next.rfind('/') + 1), next.size()), fmt::format("-{}", collisions));
      }
      if (PathItem(next) == path) throw SystemError(EEXIST, "move " + v.in.text() + " to", next);
      path = PathItem(next);
    }
  };
}

Behaviour PathLink(Setup& s) {
  return [name = s.Template("path"), makes_folders = s.Flag("mkdirs")](V v) {
    const Item path = PathItem(name(v));
    if (makes_folders) MakeFolders(Descend(path, "parent"));
    if (link(v.in.text().c_str(), path.text().c_str()) != 0) {
      throw SystemError(errno, "link " + v.in.text() + " as", path.text());
    }
    v.Emit(path, About(path));
  };
}

Behaviour PathDelete(Setup& s) {
  return [is_recursive = s.Flag("recursive")](V v) {
    std::error_code error;
    if (is_recursive) fs::remove_all(v.in.text(), error);
    if (!is_recursive && std::remove(v.in.text().c_str()) != 0) throw SystemError(errno, "delete", v.in.text());
    Check(error, "delete", v.in.text());
    v.Emit(v.in);
  };
}

template <bool kKeepsExisting>
void FilterExists(V v) {
  if ((access(Name(v.in).c_str(), F_OK) == 0) == kKeepsExisting) v.Emit(v.in);
}

Behaviour PathWatch(Setup& s) {
  std::vector<Text> targets;
  for (const Json& target : s.List("targets")) targets.emplace_back(*target);
  if (targets.empty()) Refuse("it needs a file or a folder");
  return [targets](V v) {
    const Descriptor events(inotify_init1(IN_CLOEXEC));
    std::multimap<int, std::pair<Item, bool>> watched;  // Each target, and whether it is a folder.
    for (const Text& target : targets) {
      const Item path = PathItem(target(v));
      const bool is_folder = Disk().Stat(Name(path)).value_or(FileStat()).is_folder;
      const Item folder = is_folder ? Absolute(path) : Descend(Absolute(path), "parent");
      const int watch =
          inotify_add_watch(events.get(), folder.text().c_str(), IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE);
      if (watch < 0) throw SystemError(errno, "watch", folder.text());
      watched.emplace(watch, std::pair(path, is_folder));
    }
    for (alignas(inotify_event) std::array<char, 16 << 10> buffer;;) {
      circuit::Sleep(Duration::max(), events.get());
      const size_t size = ReadSome(events.get(), buffer, "changes of files");
      for (size_t at = 0; at < size;) {
        const auto& event = *reinterpret_cast<const inotify_event*>(&buffer[at]);
        at += sizeof event + event.len;
        if ((event.mask & IN_Q_OVERFLOW) != 0) {
          v.out.Fail(v.context, Error(Fault::kUnavailable, "changes came too fast, and some were missed"));
        }
        for (auto [each, end] = watched.equal_range(event.wd); each != end && event.len > 0; ++each) {
          const auto& [path, is_folder] = each->second;
          if (is_folder || NameOf(path.text()) == event.name) {
            v.Emit(is_folder ? PathItem(fs::path(path.text()) / event.name) : path);
          }
        }
      }
    }
  };
}

constexpr std::string_view kWriting = "path~ ; mkdirs=true openOptions... bufferSize=8192";

}  // namespace

Family PathTransformers() {
  return {
      "Paths",
      {
          {"PathDef", kAny, kPath, "trusted~ untrusted~", PathDef},
          {"PathSearch", kAny, kPath,
           R"(globs~... ; root~="" regexes~... findDirs=false checkRootIsDir=true checkGlobs=true)",
           [](Setup& s) -> Behaviour { return Search(s); }},
          {"PathWatch", kAny, kPath, "targets~...", PathWatch, kEndless},
          {"PathToInputStream", kPath, kInput, "", OpenFile, kInline},
          {"PathToOutputStream", kPath, kOutput, kWriting.substr(kWriting.find(';')),
           [](Setup& s) -> Behaviour {
             return [writer = FileWriter(s, false)](V v) { v.Emit(Item::Of(writer.Open(v.in))); };
           }},
          {"PathWrite", kSink, kPath, kWriting, WriteSink<false>},
          {"PathOverwrite", kSink, kPath, kWriting, WriteSink<true>},
          {"PathWriteSync", kInput, kPath, kWriting, WriteInput<false>},
          {"PathOverwriteSync", kInput, kPath, kWriting, WriteInput<true>},
          {"PathMove", kPath, kPath, "path~ ; mkdirs=true collisionStrategy=none", PathMove},
          {"PathLink", kPath, kPath, "path~ ; mkdirs=true", PathLink},
          {"PathDelete", kPath, kPath, "recursive?", PathDelete},
          {"PathMakeDir", kPath, kPath, "",
           [](const Item& in) {
             MakeFolders(in);
             return in;
           }},
          {"PathFilterExistsIn", kPath, kPath, "", FilterExists<true>},
          {"PathFilterExistsOut", kPath, kPath, "", FilterExists<false>},
          {"PathSize", kPath, kLong, "",
           [](const Item& in) { return Item::Long(static_cast<int64_t>(Examine(in).size)); }},
          {"PathLastModified", kPath, kTime, "zone",
           [](Setup& s) -> Behaviour { return [zone = Zone(s)](V v) { v.Emit(zone.At(Examine(v.in).modified)); }; }},
      }};
}

}  // namespace millrace::gingester
