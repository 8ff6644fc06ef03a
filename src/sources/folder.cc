#include "sources/folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <unordered_map>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/checks.h"
#include "sources/folder_watch.h"
#include "sources/special_files.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

using State = Sighting::State;

bool IsTemporary(std::string_view name) {
  constexpr std::array kEndings{".tmp",        ".temp",       ".part",      ".partial", ".filepart",
                                ".crdownload", ".inprogress", "._copying_", ".swp",     "~"};
  const std::string lower = AsciiLower(name);
  return lower.starts_with('.') || lower.starts_with("~$") || lower == "thumbs.db" || lower == "desktop.ini" ||
         std::ranges::any_of(kEndings, [&](const char* ending) { return lower.ends_with(ending); });
}

std::string NewName(const FileFacts& file, const Disposal& disposal) {
  return disposal.name ? disposal.name(file) : file.name;
}

// Of the names of the files that go with an input.
std::vector<std::string> EndingsOf(const FolderOptions& options) {
  std::vector<std::string> endings;
  if (!options.marker.empty()) endings.push_back(options.marker);
  if (!options.sidecar.empty() && options.sidecar != options.marker) endings.push_back(options.sidecar);
  return endings;
}

class FolderSource final : public Source {
 public:
  explicit FolderSource(FolderOptions options) : options_(std::move(options)), watch_(options_.follows) {
    PlanPoll(Duration::zero());
  }

  void Start(const std::string& /*token*/, bool /*in_cluster*/) override { started_ = true; }

  std::vector<Sighting> Scan() override {
    const Instant start = Now();
    if (options_.follows) watch_.TakeWritten();
    unreadable_.clear();
    std::vector<Sighting> files = ListRoot();
    next_change_ = Instant::max();
    heard_ = false;
    Judge(files);
    AddUnreadable(files);
    Sort(files);
    if (started_ && options_.on_scan) options_.on_scan(files);
    // However fast files come, listing takes a fifth of the time at most.
    rested_ = Now() + 4 * (Now() - start);
    return files;
  }

  std::optional<std::vector<Sighting>> ScanWritten() override {
    const std::optional<std::set<std::string>> names = watch_.TakeWritten();
    const bool is_simple = is_folder_ && options_.stable_for == Duration::zero() && endings_.empty();
    if (!names || !is_simple || Now() >= next_change_) {
      std::this_thread::sleep_until(rested_);
      return std::nullopt;
    }
    heard_ = false;
    std::vector<Sighting> files;
    for (const std::string& name : *names) {
      const Location file = Locate(name);
      const std::optional<FileStat> stat = file.storage->Stat(file.path);
      if (stat && !IsAvoided({file.storage, ParentOf(file.path)}, *stat))
        files.push_back({.name = name, .stat = *stat});
    }
    Judge(files);
    return files;
  }

  Location Locate(const std::string& name) const override {
    const Location& root = options_.root;
    if (is_folder_ || !name.starts_with(StemOf(root.path))) return root / name;
    const std::optional<FileStat> stat = root.storage->Stat(root.path);
    const bool is_beside = stat ? !stat->is_folder : options_.follows || name == NameOf(root.path);
    return is_beside ? Location{root.storage, JoinPath(ParentOf(root.path), name)} : root / name;
  }

  Wake AwaitChange(Duration at_most, const Stop& stop) override {
    watching_ = options_.notice_changes && !options_.schedule;
    const Instant deadline = Now() + at_most;
    for (;;) {
      const Instant now = Now();
      if (now >= next_poll_) {
        PlanPoll(options_.poll);
        return Wake::kPoll;
      }
      const Instant change_due = heard_ && options_.follows ? now : std::max(heard_ ? now : next_change_, rested_);
      if (now >= change_due) return Wake::kChange;
      if (now >= deadline || stop.requested()) return Wake::kNothing;
      if (watch_.Await(std::min({deadline, next_poll_, change_due}) - now, stop)) heard_ = true;
    }
  }

  std::optional<std::string> PutAway(const FileFacts& file, bool failed) override {
    const Disposal& disposal = failed ? options_.failed : options_.done;
    if (disposal.action == Disposal::Action::kKeep) return std::nullopt;
    const Location from = Locate(file.name);
    const std::string name = NewName(file, disposal);
    // The marker goes first. Left behind by a crash, it would vouch for the next file of this name.
    for (const std::string& ending : endings_) {
      const Location marker{from.storage, CompanionOf(from.path, ending)};
      if (IsLastOfItsMarker(file.name, ending) && from.storage->Stat(marker.path)) {
        Dispose(marker, disposal, CompanionOf(name, ending));
      }
    }
    return Dispose(from, disposal, name);
  }

  bool Keeps(bool failed) const override {
    return (failed ? options_.failed : options_.done).action == Disposal::Action::kKeep;
  }

  void NoteGone(const FileFacts& file, bool failed) override {
    const auto note_folder_of = [&](const Location& place) {
      const std::string folder = ParentOf(place.path);
      if (place.storage->Stat(folder)) unsynced_.emplace(place.storage.get(), folder);
    };
    note_folder_of(Locate(file.name));
    const Disposal& disposal = failed ? options_.failed : options_.done;
    if (disposal.action == Disposal::Action::kMove) note_folder_of(disposal.folder / NewName(file, disposal));
  }

  void Sync() override {
    for (const auto& [storage, folder] : std::exchange(unsynced_, {})) storage->SyncFolder(folder);
  }

 private:
  struct Observation {
    FileStat stat;
    Instant since;
  };

  // An entry that is no input whatever the options say, and has no stat.
  struct Unreadable {
    std::string why;
    bool is_wanted = true;  // Going by its name.
  };

  // Whether this is the first scan to find nothing at the root.
  bool IsFirstMiss() { return started_ && !std::exchange(missed_, true); }

  void PlanPoll(Duration interval) {
    next_poll_ = Now() + (options_.schedule ? options_.schedule->NextAfter(WallNow()) - WallNow() : interval);
  }

  void Watch(const Location& folder, const std::string& below) {
    if (watching_ && folder.storage->is_local()) watch_.Add(folder.path, below.empty() ? "" : below + "/");
  }

  std::vector<Sighting> ListRoot() {
    const Location& root = options_.root;
    const std::optional<FileStat> stat = root.storage->Stat(root.path);
    std::vector<Sighting> files;
    if (stat && stat->is_folder) {
      is_folder_ = true;
      List("", files);
      return files;
    }
    if (!stat && IsFolder(root)) {  // In an object store, where the last file to go takes its folder with it.
      if (IsFirstMiss() && !is_folder_) LogInfo("there is nothing at {} yet", root.Uri());
      return files;
    }
    const Location parent{root.storage, ParentOf(root.path)};
    // A single file is missing whenever it has been put away. A missing folder is a mistake, or a lost mount.
    if (!stat && (is_folder_ || ExtensionOf(root.path).empty() || !root.storage->Stat(parent.path))) {
      throw Error(Fault::kNotFound, fmt::format("the source {} does not exist", root.Uri()),
                  "make the folder, or correct the source's path");
    }
    Watch(parent, "");
    if (options_.follows) ListRotations(parent, files);
    if (!stat) {
      if (IsFirstMiss()) LogWarning("{} is not there", root.Uri());
      return files;
    }
    files.push_back({.name = std::string(NameOf(root.path)), .stat = *stat});
    for (const std::string& ending : endings_) {
      const std::optional<FileStat> marker = root.storage->Stat(CompanionOf(root.path, ending));
      if (marker) files.push_back({.name = marker->name, .stat = *marker});
    }
    return files;
  }

  // The neighbours that a single followed file may have been rotated to.
  void ListRotations(const Location& parent, std::vector<Sighting>& files) const {
    const std::string& path = options_.root.path;
    for (FileStat& entry : parent.storage->List(parent.path)) {
      if (entry.is_folder || entry.name == NameOf(path) || !entry.name.starts_with(StemOf(path))) continue;
      files.push_back({.name = entry.name, .stat = entry, .state = State::kIgnored, .why = "it is not the source"});
    }
  }

  void List(const std::string& below, std::vector<Sighting>& files) {
    const Location folder = below.empty() ? options_.root : options_.root / below;
    Watch(folder, below);
    for (FileStat& entry : folder.storage->List(folder.path)) {
      std::string name = below.empty() ? entry.name : JoinPath(below, entry.name);
      if (IsAvoided(folder, entry)) continue;
      if (!entry.is_folder) {
        files.push_back({.name = std::move(name), .stat = std::move(entry)});
      } else if (options_.recursive && !(options_.skip_temporary && IsTemporary(entry.name))) {
        ListSubfolder(name, files);
      }
    }
    if (folder.storage->is_local()) NoteSpecialFiles(folder, below);
  }

  void NoteSpecialFiles(const Location& folder, const std::string& below) {
    for (const SpecialFile& file : ListSpecialFiles(folder.path)) {
      if ((file.leads_to_folder && !options_.recursive) || IsAvoided(folder, {.name = file.name})) continue;
      const std::string name = below.empty() ? file.name : JoinPath(below, file.name);
      const bool matches = file.leads_to_folder || !options_.matches || options_.matches(name);
      unreadable_[name] = {std::string(file.why), matches && !(options_.skip_temporary && IsTemporary(file.name))};
    }
  }

  // After Judge, which would take one that is named like a marker for a marker.
  void AddUnreadable(std::vector<Sighting>& files) {
    std::set<std::string> told;
    for (const auto& [name, entry] : unreadable_) {
      files.push_back({.name = name, .state = State::kIgnored, .why = entry.why});
      if (!started_ || !entry.is_wanted) continue;
      if (!told_unreadable_.contains(name)) LogWarning("skipping {}: {}", name, entry.why);
      told.insert(name);
    }
    told_unreadable_ = std::move(told);
  }

  void ListSubfolder(const std::string& name, std::vector<Sighting>& files) {
    constexpr int kDeepest = 64;  // A server can show a link to a parent as a folder.
    const auto skip = [&](std::string why) { unreadable_[name + "/"] = {std::move(why)}; };
    if (std::ranges::count(name, '/') >= kDeepest) return skip(fmt::format("it is over {} levels deep", kDeepest));
    try {
      List(name, files);
    } catch (const Error& error) {
      if (error.fault() == Fault::kDenied) return skip(error.what());
      if (error.fault() != Fault::kNotFound) throw;
    }
  }

  bool IsAvoided(const Location& folder, const FileStat& entry) const {
    if (entry.name.starts_with(".millrace")) return true;
    const bool may_have_aliases = entry.is_folder && options_.recursive && folder.storage->is_local();
    return std::ranges::any_of(options_.avoid, [&](const Location& avoided) {
      if (NameOf(avoided.path) == entry.name && avoided.Uri() == (folder / entry.name).Uri()) return true;
      return may_have_aliases && avoided.storage == folder.storage &&
             avoided.storage->Stat(avoided.path).value_or(FileStat()).identity == entry.identity;
    });
  }

  using Markers = std::unordered_map<std::string, FileStat>;  // And sidecars, by name.

  bool IsMarker(const std::string& name) const {
    return std::ranges::any_of(endings_, [&](std::string_view ending) {
      return name.ends_with(ending.substr(ending.starts_with('*') ? 1 : 0));
    });
  }

  // Which of them the file has to wait for, if any.
  std::string MissingMarker(const std::string& name, const Markers& markers) const {
    for (const std::string& ending : endings_) {
      const std::string wanted = CompanionOf(name, ending);
      const auto marker = markers.find(wanted);
      const bool is_sidecar = ending == options_.sidecar;
      if (marker == markers.end())
        return fmt::format("its {} {} is not there", is_sidecar ? "checksum" : "marker", wanted);
      if (is_sidecar && marker->second.size == 0) return fmt::format("its checksum {} is still empty", wanted);
    }
    return "";
  }

  // Why the flow does not want this file, or nothing.
  std::string ReasonToIgnore(const Sighting& file, Duration age) const {
    if (is_folder_ && options_.skip_temporary && IsTemporary(file.stat.name)) return "its name is hidden or temporary";
    if (options_.matches && !options_.matches(file.name)) return "its name does not match";
    if (file.stat.size < options_.min_size) return "it is smaller than " + FormatSize(options_.min_size);
    if (file.stat.size > options_.max_size) return "it is larger than " + FormatSize(options_.max_size);
    if (age > options_.max_age) return "it is older than " + FormatDuration(options_.max_age);
    return "";
  }

  // Takes the markers out of `files`, and gives every other its state.
  void Judge(std::vector<Sighting>& files) {
    Markers markers;
    std::erase_if(files, [&](const Sighting& file) {
      return IsMarker(file.name) && markers.emplace(file.name, file.stat).second;
    });
    const Instant now = Now();
    const WallTime wall_now = WallNow();
    auto observed_before = std::exchange(observed_, {});
    for (Sighting& file : files) {
      if (file.state != State::kReady) continue;
      const Duration age = wall_now - file.stat.modified;
      if (file.why = ReasonToIgnore(file, age); !file.why.empty()) {
        file.state = State::kIgnored;
      } else if (options_.min_age > Duration::zero() && age < options_.min_age) {
        constexpr Duration kSoon = std::chrono::seconds(10);
        file.state = options_.min_age - age <= kSoon ? State::kSettling : State::kWaiting;
        file.why = "it is younger than " + FormatDuration(options_.min_age);
        if (file.state == State::kSettling) next_change_ = std::min(next_change_, now + (options_.min_age - age));
      } else if (file.why = MissingMarker(file.name, markers); !file.why.empty()) {
        file.state = State::kWaiting;
      } else if (options_.stable_for > Duration::zero()) {
        // Only watching proves it: copying tools set old times, and a server's clock is not ours.
        const auto before = observed_before.find(file.name);
        const bool same = before != observed_before.end() && before->second.stat == file.stat;
        const Instant since = same ? before->second.since : now;
        observed_.emplace(file.name, Observation{file.stat, since});
        if (now - since >= options_.stable_for) continue;
        file.state = State::kSettling;
        file.why = "it must stay unchanged for " + FormatDuration(options_.stable_for);
        next_change_ = std::min(next_change_, since + options_.stable_for);
      }
    }
    if (!markers.empty()) NoteMarkers(files, markers);
  }

  void NoteMarkers(std::vector<Sighting>& files, const Markers& markers) {
    const std::lock_guard lock(vouched_mutex_);
    vouched_.clear();
    for (Sighting& file : files) {
      for (const std::string& ending : endings_) {
        const auto marker = markers.find(CompanionOf(file.name, ending));
        if (file.state == State::kIgnored || marker == markers.end()) continue;
        const FileStat& stat = marker->second;
        file.marker += fmt::format("{} {}", stat.modified.time_since_epoch().count(), stat.version);
        vouched_.emplace(marker->first, file.name);
      }
    }
  }

  // With "*.done", one marker can stand for several files.
  bool IsLastOfItsMarker(const std::string& name, const std::string& ending) {
    const std::lock_guard lock(vouched_mutex_);
    const auto [first, end] = vouched_.equal_range(CompanionOf(name, ending));
    return std::none_of(first, end, [&](const auto& other) {
      const Location file = Locate(other.second);
      return other.second != name && file.storage->Stat(file.path);
    });
  }

  void Sort(std::vector<Sighting>& files) const {
    std::ranges::sort(files, [&](const Sighting& a, const Sighting& b) {
      using Order = FolderOptions::Order;
      if (options_.order == Order::kSize && a.stat.size != b.stat.size) return a.stat.size < b.stat.size;
      if (options_.order == Order::kTime && a.stat.modified != b.stat.modified)
        return a.stat.modified < b.stat.modified;
      return a.name < b.name;
    });
    if (options_.descending) std::ranges::reverse(files);
  }

  std::string Dispose(const Location& file, const Disposal& disposal, const std::string& name) {
    unsynced_.emplace(file.storage.get(), ParentOf(file.path));
    if (disposal.action == Disposal::Action::kDelete) {
      file.storage->Remove(file.path);
      return "";
    }
    Storage& storage = *disposal.folder.storage;
    if (!disposal.make_folder && !IsFolder(disposal.folder)) {
      throw Error(Fault::kNotFound, fmt::format("the folder {} does not exist", disposal.folder.Uri()), "make it");
    }
    const std::string path = MoveFile(file, disposal.folder / name);
    unsynced_.emplace(&storage, ParentOf(path));
    if (disposal.touch) storage.Touch(path, WallNow());
    return storage.Uri(path);
  }

  const FolderOptions options_;
  const std::vector<std::string> endings_ = EndingsOf(options_);
  std::atomic<bool> is_folder_ = false;  // Known to be.
  bool started_ = false;  // An onlooker never is. Its listings come out of turn, so it tells nobody of them.
  bool missed_ = false;
  std::map<std::string, Unreadable> unreadable_;  // Of the scan under way, by name.
  std::set<std::string> told_unreadable_;
  std::unordered_map<std::string, Observation> observed_;

  std::mutex vouched_mutex_;
  std::multimap<std::string, std::string> vouched_;  // Files, by their marker.

  FolderWatch watch_;
  bool watching_ = false;  // Only once someone waits: the kernel takes milliseconds to drop a watch.
  bool heard_ = false;
  Instant next_poll_;
  Instant next_change_ = Instant::max();
  Instant rested_;

  std::set<std::pair<Storage*, std::string>> unsynced_;  // The commit thread's.
};

}  // namespace

std::unique_ptr<Source> MakeFolderSource(FolderOptions options) {
  return std::make_unique<FolderSource>(std::move(options));
}

SourcePlan PlanFolderSource(FolderOptions options) {
  SourcePlan plan{.folders = {options.root}};
  for (const Disposal* disposal : {&options.done, &options.failed}) {
    plan.changes_source |= disposal->action != Disposal::Action::kKeep;
    if (disposal->action != Disposal::Action::kMove) continue;
    plan.folders.push_back(disposal->folder);
    options.avoid.push_back(disposal->folder);
  }
  plan.make = [options = std::move(options)] { return MakeFolderSource(options); };
  return plan;
}

SourcePlan PlanFollowedFolder(FolderOptions options, Following following) {
  options.follows = true;
  SourcePlan plan = PlanFolderSource(std::move(options));
  plan.follow = following;
  return plan;
}

}  // namespace millrace
