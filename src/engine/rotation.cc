#include "engine/rotation.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/checksum.h"
#include "engine/file_bytes.h"
#include "engine/rotation_names.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

using State = Sighting::State;

constexpr uint64_t kWindow = Fingerprint::kWindow;

// Two files that agree for this long are taken for one, whatever they are called.
constexpr uint64_t kTellingSize = 1024;

class Reconciler {
 public:
  Reconciler(const FollowedFiles& known, const std::vector<Sighting>& listing, const Source& source)
      : known_(known), listing_(listing), source_(source) {
    for (const Sighting& file : listing) {
      const bool is_file = file.stat != FileStat();  // And not a broken link, say, or a folder that was skipped.
      if (is_file && !IsCompressedName(file.name)) free_.emplace(file.name, &file);
    }
    for (const auto& [id, file] : known) {
      if (IsWanted(file)) followed_[file.first_name].push_back(&file);
    }
  }

  Reconciliation Run(Newcomers newcomers) && {
    std::vector<const LedgerEntry*> loose = PlaceUnchanged();
    for (const auto& [name, file] : free_) {
      if (!file->stat.identity.empty()) by_identity_.emplace(file->stat.identity, file);
      by_origin_.emplace(OriginOf(name), file);
    }
    Find(loose, &Reconciler::ByIdentity);
    Find(loose, &Reconciler::ByName);
    Find(loose, &Reconciler::ByRotation);
    Find(loose, &Reconciler::ByContent);
    for (const LedgerEntry* file : loose) Lose(*file);

    loose.clear();
    for (const auto& [id, file] : known_) {
      if (file.vanished && file.status != FileStatus::kRunning) loose.push_back(&file);
    }
    Find(loose, &Reconciler::ByIdentity);
    Find(loose, &Reconciler::ByRotation);
    Find(loose, &Reconciler::ByContent);

    ReleaseOrphanedCopies();
    JudgeTheRest(newcomers);
    if (!result_.changed.empty()) RequireListingHeld();
    return std::move(result_);
  }

 private:
  using Namesakes = std::vector<const LedgerEntry*>;  // Oldest first.
  using Search = const Sighting* (Reconciler::*)(const LedgerEntry& file);

  // A followed name can have a stamp of its own: "log.20250304.1" then comes from "log.20250304", not from "log".
  std::string OriginOf(std::string_view name) const {
    const std::string origin = Unrotated(name);
    const std::string_view shorter = name.substr(0, name.size() - ExtensionOf(name).size());
    const bool is_stamped = WithoutRotationSuffix(name) != name && followed_.contains(shorter);
    return is_stamped && !followed_.contains(origin) ? std::string(shorter) : origin;
  }

  // A number alone does not make it one: "worker-1.log" is a file in its own right unless there is a "worker.log".
  bool IsRotation(const std::string& name) const {
    const std::string origin = OriginOf(name);
    return origin != name && (followed_.contains(origin) || free_.contains(origin));
  }

  // Returns the files that have to be looked for.
  std::vector<const LedgerEntry*> PlaceUnchanged() {
    std::vector<const LedgerEntry*> loose;
    std::vector<const LedgerEntry*> unchanged;
    for (const auto& [id, file] : known_) {
      if (file.whereabouts == Whereabouts::kGone) continue;
      const auto place = free_.find(file.name);
      if (file.to_put_away) {
        std::erase_if(free_, [&](const auto& other) {
          return other.first == file.name ||
                 (!file.stat.identity.empty() && !IsAnotherFile(other.second->stat, file.stat));
        });
      } else if (place == free_.end() || place->second->stat != file.stat) {
        loose.push_back(&file);
      } else {
        unchanged.push_back(&file);
        Place(file, *place->second);
      }
    }
    // A server's times are coarse, so a rotation can put a file of the same size and time under a name.
    std::set<WallTime> times;
    for (const auto& [name, file] : free_) times.insert(file->stat.modified);
    for (const LedgerEntry* file : unchanged) {
      if (!file->stat.version.empty() || !times.contains(file->stat.modified)) continue;
      const Sighting* place = result_.places.extract(file->id).mapped();
      free_.emplace(place->name, place);
      loose.push_back(file);
    }
    return loose;
  }

  void Place(const LedgerEntry& file, const Sighting& place) {
    result_.places[file.id] = &place;
    free_.erase(place.name);
    if (file.role == Role::kCopy) copies_.push_back({&file, &place});
  }

  void Find(std::vector<const LedgerEntry*>& loose, Search search) {
    std::ranges::stable_partition(loose, [](const LedgerEntry* file) { return IsWanted(*file); });
    std::erase_if(loose, [&](const LedgerEntry* file) {
      const Sighting* place = (this->*search)(*file);
      if (place != nullptr) Link(*file, *place);
      return place != nullptr;
    });
  }

  const Sighting* ByIdentity(const LedgerEntry& file) {
    const Sighting* found = nullptr;
    for (auto [next, end] = by_identity_.equal_range(file.stat.identity); next != end; ++next) {
      const Sighting* place = next->second;
      if (free_.contains(place->name) && (found == nullptr || place->name == file.name)) found = place;
    }
    return found != nullptr && Holds(*found, file) ? found : nullptr;
  }

  const Sighting* ByName(const LedgerEntry& file) {
    const auto place = free_.find(file.name);
    // With nothing to confirm, it must not take what may be the rotation of another.
    if (file.position.offset == 0 && IsRotation(file.name)) return nullptr;
    if (place == free_.end() || !Holds(*place->second, file)) return nullptr;
    return !IsAnotherFile(place->second->stat, file.stat) || HoldsAll(*place->second, file) ? place->second : nullptr;
  }

  const Sighting* ByRotation(const LedgerEntry& file) {
    if (file.position.offset == 0) return nullptr;
    for (const std::string& origin : OriginsOf(file)) {
      for (auto [next, end] = by_origin_.equal_range(origin); next != end; ++next) {
        const Sighting& place = *next->second;
        if (place.name != file.name && free_.contains(place.name) && IsSuccessor(place, file)) return &place;
      }
    }
    return nullptr;
  }

  const Sighting* ByContent(const LedgerEntry& file) {
    // A file that vanished earlier would have been known again by its inode, if it had one.
    if (file.position.offset == 0 || (file.vanished && !file.stat.identity.empty())) return nullptr;
    const auto is_likely = [&](const Sighting& place) {
      return file.position.offset >= kTellingSize ||
             (place.stat.modified == file.stat.modified && place.stat.size == file.stat.size);
    };
    for (const auto& [name, place] : free_) {
      if (file.vanished && place->state == State::kIgnored) continue;
      if (is_likely(*place) && IsSuccessor(*place, file)) return place;
    }
    if (!IsWanted(file) || file.vanished) return nullptr;
    const std::set<std::string> origins = OriginsOf(file);
    const auto copy = std::ranges::find_if(copies_, [&](const Copy& each) {
      const Sighting& place = *each.place;
      return (origins.contains(each.file->first_name) || is_likely(place)) && IsSuccessor(place, file);
    });
    return copy == copies_.end() ? nullptr : Drop(copy);
  }

  // The names whose rotations it may have become.
  std::set<std::string> OriginsOf(const LedgerEntry& file) const {
    return {file.name, IsRotation(file.name) ? OriginOf(file.name) : file.name};
  }

  bool IsSuccessor(const Sighting& place, const LedgerEntry& file) {
    return Holds(place, file) && HoldsAll(place, file);
  }

  void Link(const LedgerEntry& known, const Sighting& place) {
    Place(known, place);
    LedgerEntry file = known;
    if (file.name != place.name && IsWanted(file)) {
      result_.news.push_back(
          fmt::format("{} goes on as {}, from byte {}", file.name, place.name, file.position.offset));
    }
    // While there is more to read, the entry keeps a size that says so.
    const bool has_more = IsWanted(file) && place.stat.size > file.position.offset && place.stat != file.stat;
    if (has_more && file.name == place.name && file.stat.identity == place.stat.identity && !file.vanished) return;
    file.name = place.name;
    file.stat = place.stat;
    if (has_more) file.stat.size = file.position.offset;
    if (std::exchange(file.vanished, false) && file.role == Role::kQuiet) file.role = Role::kGrowing;
    file.whereabouts = Whereabouts::kInSource;
    if (file.name != known.name || file.stat != known.stat || known.vanished) Change(std::move(file));
  }

  void Lose(LedgerEntry file) {
    file.whereabouts = Whereabouts::kGone;
    file.vanished = IsWanted(file) && file.position.offset > 0;
    const uint64_t unread = file.stat.size - std::min(file.stat.size, file.position.offset);
    // For an old rotation it is the normal end that the next takes its name.
    const bool is_live = file.name == file.first_name && !IsRotation(file.name);
    const bool is_replaced = is_live && Listed(file.name) != nullptr;
    if (file.position.offset == 0 && !is_live) return Change(std::move(file));
    if (IsWanted(file) && (unread > 0 || is_replaced) && file.status != FileStatus::kFailed) {
      file.error = fmt::format("it was {} and no copy of it is here, so there may be a gap: {} after byte {} {} lost",
                               is_replaced ? "truncated or replaced" : "removed",
                               unread > 0 ? fmt::format("at least {} bytes", unread) : "anything written",
                               file.position.offset, unread > 0 ? "are" : "is");
      result_.gaps.push_back(fmt::format("{}: {}", file.name, file.error));
    } else if (IsWanted(file)) {
      result_.news.push_back(fmt::format("{} is gone, after byte {}", file.name, file.position.offset));
    }
    Change(std::move(file));
  }

  void Change(LedgerEntry file) {
    file.finished = WallNow();
    if (file.id != 0 && !changed_ids_.insert(file.id).second) {
      std::erase_if(result_.changed, [&](const LedgerEntry& other) { return other.id == file.id; });
    }
    result_.changed.push_back(std::move(file));
  }

  struct Copy {
    const LedgerEntry* file;
    const Sighting* place;
  };

  // It is no longer just a copy.
  const Sighting* Drop(std::vector<Copy>::iterator copy) {
    const auto [known, place] = *copy;
    copies_.erase(copy);
    result_.places.erase(known->id);
    free_.emplace(place->name, place);
    Lose(*known);
    return place;
  }

  // A file of which nothing has been read has no content by which its copy could be found.
  void ReleaseOrphanedCopies() {
    for (size_t i = copies_.size(); i-- > 0;) {
      const Copy& copy = copies_[i];
      const Namesakes& files = FirstSeenAs(copy.file->first_name);
      const auto original = std::ranges::find_if(files, [&](const LedgerEntry* file) {
        return file->id < copy.file->id && file->name == file->first_name &&
               file->whereabouts == Whereabouts::kInSource && file->position.offset == 0;
      });
      if (original == files.end()) continue;
      const auto place = result_.places.find((*original)->id);
      if (place == result_.places.end() || !StartsWith(*place->second, *copy.place)) Drop(copies_.begin() + i);
    }
  }

  void JudgeTheRest(Newcomers newcomers) {
    if (free_.empty()) return;
    std::unordered_set<std::string_view> identities;  // A hard link, or a rename during the listing, shows one twice.
    for (const auto& [id, place] : result_.places) identities.insert(place->stat.identity);

    std::vector<const Sighting*> copies;
    for (const Sighting* file : InOrderOfWriting()) {
      const std::string origin = OriginOf(file->name);
      const bool is_rotated = origin != file->name;
      const bool is_ignored = file->state == State::kIgnored;
      const bool has_suffix = WithoutRotationSuffix(file->name) != file->name;
      if (file->stat.size == 0 && IsRotation(file->name)) continue;  // It may be about to become a copy.
      if (is_ignored && !is_rotated) continue;
      if (!identities.insert(file->stat.identity).second && !file->stat.identity.empty()) continue;
      if (is_rotated && followed_.contains(origin) && IsCopyOf(origin, *file)) {
        copies.push_back(file);
      } else if (is_ignored && !(has_suffix && followed_.contains(origin))) {
        const auto wanted = free_.find(origin);
        if (!has_suffix || wanted == free_.end() || wanted->second->state == State::kIgnored) continue;
        const bool is_missed = file->stat.modified >= newcomers.rotated_since && !IsCopyOf(origin, *file);
        is_missed ? Add(*file) : Skip(*file, Role::kBystander, origin);
      } else if (newcomers.are_backlog && !is_ignored && file->stat.size > 0) {
        Skip(*file, Role::kBacklog, file->name);
      } else if (is_ignored || file->state == State::kReady) {
        Add(*file);
      }
    }
    for (const Sighting* copy : copies) {  // Each comes after its original in the ledger.
      const std::string origin = OriginOf(copy->name);
      result_.news.push_back(fmt::format("{} is a copy of {}, and is not read", copy->name, origin));
      Skip(*copy, Role::kCopy, origin);
    }
  }

  // The free files as the source has them, but the rotated ones first, from the oldest.
  std::vector<const Sighting*> InOrderOfWriting() const {
    std::vector<const Sighting*> files;
    for (const Sighting& file : listing_) {
      if (free_.contains(file.name)) files.push_back(&file);
    }
    const auto rest = std::ranges::stable_partition(files, [&](const Sighting* file) {
      const std::string origin = OriginOf(file->name);
      return origin != file->name && free_.contains(origin);
    });
    std::ranges::stable_sort(files.begin(), rest.begin(), {},
                             [](const Sighting* file) { return RotationOrder(file->name, file->stat); });
    return files;
  }

  bool IsCopyOf(const std::string& name, const Sighting& file) {
    if (IsNumberedSibling(file.name, name)) return false;
    if (const Sighting* live = Listed(name); live != nullptr && StartsWith(*live, file)) return true;
    // Its original may have been rotated since.
    return file.stat.size >= kTellingSize && std::ranges::any_of(FirstSeenAs(name), [&](const LedgerEntry* former) {
             const auto place = result_.places.find(former->id);
             return place != result_.places.end() && StartsWith(*place->second, file);
           });
  }

  const Sighting* Listed(const std::string& name) {
    for (size_t i = listed_.size(); i < listing_.size(); ++i) listed_.emplace(listing_[i].name, &listing_[i]);
    const auto place = listed_.find(name);
    return place == listed_.end() ? nullptr : place->second;
  }

  const Namesakes& FirstSeenAs(const std::string& name) const {
    static const Namesakes none;
    const auto files = followed_.find(name);
    return files == followed_.end() ? none : files->second;
  }

  // What was read by name may have come from a file that took that name after the listing.
  void RequireListingHeld() {
    for (const auto& [place, head] : heads_) {
      const Location location = source_.Locate(place->name);
      const std::optional<FileStat> now = location.storage->Stat(location.path);
      if (!now || IsAnotherFile(*now, place->stat) || now->size < place->stat.size ||
          (head && *now != place->stat && ReadRange(location, 0, head->size()) != *head)) {
        throw Error(Fault::kChanged, place->name + " is being rotated");
      }
    }
    // A file that the listing showed as unchanged may have been truncated before it was compared with its copy.
    for (const auto& [id, place] : result_.places) {
      if (!heads_.contains(place) || Holds(*place, known_.at(id))) continue;
      const Location location = source_.Locate(place->name);
      const FileStat now = location.storage->Stat(location.path).value_or(FileStat());
      if (now.size != place->stat.size || now.version != place->stat.version) {
        throw Error(Fault::kChanged, place->name + " is being truncated");
      }
    }
  }

  void Add(const Sighting& place) {
    LedgerEntry file{.name = place.name, .status = FileStatus::kCompleted, .stat = place.stat, .started = WallNow()};
    file.stat.size = 0;
    file.role = Role::kGrowing;
    file.first_name = place.name;
    const bool has_suffix = WithoutRotationSuffix(place.name) != place.name;
    for (const LedgerEntry* former : FirstSeenAs(has_suffix ? OriginOf(place.name) : place.name)) {
      if (!former->position.context.empty()) file.position.context = former->position.context;  // See format/sequel.h.
    }
    Change(std::move(file));
  }

  void Skip(const Sighting& place, Role role, const std::string& first_name) {
    if (!Head(place)) return;
    Change({.name = place.name,
            .status = FileStatus::kSkipped,
            .stat = place.stat,
            .position = {place.stat.size},
            .fingerprint = {.head = Checksum(*Head(place)), .tail = Checksum(Before(place, place.stat.size))},
            .started = WallNow(),
            .role = role,
            .first_name = first_name});
  }

  // Whether the file at `place` has the first and the last bytes that were read of `file`. One that we may not read
  // is trusted under its own name.
  bool Holds(const Sighting& place, const LedgerEntry& file) {
    const uint64_t offset = file.position.offset;
    if (place.stat.size < offset || (!IsWanted(file) && place.stat.size != offset)) return false;
    if (offset == 0) return true;
    const std::optional<std::string>& head = Head(place);
    if (!head) return place.name == file.name;
    return Checksum(std::string_view(*head).substr(0, offset)) == file.fingerprint.head &&
           Checksum(Before(place, offset)) == file.fingerprint.tail;
  }

  bool HoldsAll(const Sighting& place, const LedgerEntry& file) {
    return file.status == FileStatus::kSkipped || file.position.offset <= 2 * kWindow || !Head(place) ||
           ChecksumOfPrefix(source_.Locate(place.name), file.position.offset) == file.fingerprint.whole;
  }

  // `whole` may have grown between its own place in the listing and that of `part`.
  bool StartsWith(const Sighting& whole, const Sighting& part) {
    if (!Head(whole) || !Head(part)) return false;
    const Location location = source_.Locate(whole.name);
    const std::string tail = Before(part, part.stat.size);
    return location.storage->Stat(location.path).value_or(FileStat()).size >= part.stat.size &&
           ReadRange(location, 0, Head(part)->size()) == *Head(part) &&
           ReadRange(location, part.stat.size - tail.size(), tail.size()) == tail;
  }

  // Nothing if it may not be read.
  const std::optional<std::string>& Head(const Sighting& place) {
    const auto [head, is_new] = heads_.try_emplace(&place);
    try {
      if (is_new) head->second = ReadRange(source_.Locate(place.name), 0, std::min(place.stat.size, kWindow));
    } catch (const Error& error) {
      if (error.fault() != Fault::kDenied) throw;
    }
    return head->second;
  }

  std::string Before(const Sighting& place, uint64_t offset) {
    return offset <= kWindow ? Head(place)->substr(0, offset)
                             : ReadRange(source_.Locate(place.name), offset - kWindow, kWindow);
  }

  const FollowedFiles& known_;
  const std::vector<Sighting>& listing_;
  const Source& source_;
  std::map<std::string_view, const Sighting*> free_;              // That no known file has been found in, by name.
  std::unordered_map<std::string_view, Namesakes> followed_;      // By the name under which they were first seen.
  std::unordered_map<std::string_view, const Sighting*> listed_;  // Filled when it is first needed.
  std::multimap<std::string, const Sighting*> by_origin_;
  std::unordered_multimap<std::string_view, const Sighting*> by_identity_;
  std::vector<Copy> copies_;
  std::unordered_map<const Sighting*, std::optional<std::string>> heads_;
  std::unordered_set<int64_t> changed_ids_;
  Reconciliation result_;
};

}  // namespace

Reconciliation Reconcile(const FollowedFiles& known, const std::vector<Sighting>& listing, const Source& source,
                         Newcomers newcomers) {
  return Reconciler(known, listing, source).Run(newcomers);
}

bool IsWanted(const LedgerEntry& file) { return file.role != Role::kCopy && file.role != Role::kBystander; }

}  // namespace millrace
