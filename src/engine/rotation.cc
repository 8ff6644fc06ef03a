#include "engine/rotation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/checksum.h"
#include "base/text.h"
#include "engine/file_bytes.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

using State = Sighting::State;

constexpr uint64_t kWindow = Fingerprint::kWindow;

// Two files that agree for this long are taken for one, whatever they are called.
constexpr uint64_t kTellingSize = 1024;

// Without a number or a date at its end, and what sets that off.
std::string_view WithoutStamp(std::string_view name) {
  constexpr std::string_view kSeparators = "._-";
  const size_t own_name = name.size() - NameOf(name).size();
  for (size_t at = std::max(name.find_last_not_of("0123456789T:._-") + 1, own_name + 1); at + 1 < name.size(); ++at) {
    const bool starts_stamp = name[at + 1] >= '0' && name[at + 1] <= '9';
    if (starts_stamp && kSeparators.find(name[at]) != std::string_view::npos) return name.substr(0, at);
  }
  return name;
}

// The name that it would have had before a rotation: "a.log" for "a.log.1" and for "a-2025-03-04.log".
std::string Unrotated(std::string_view name) {
  if (const std::string_view base = WithoutRotationSuffix(name); base != name) return std::string(base);
  const std::string_view extension = ExtensionOf(name);
  return std::string(WithoutStamp(name.substr(0, name.size() - extension.size()))).append(extension);
}

bool IsWanted(const LedgerEntry& file) { return file.role != Role::kCopy && file.role != Role::kBystander; }

class Reconciler {
 public:
  Reconciler(const FollowedFiles& known, const std::vector<Sighting>& listing, const Source& source)
      : known_(known), listing_(listing), source_(source) {
    for (const Sighting& file : listing) {
      if (!file.name.ends_with('/') && !IsCompressedName(file.name)) free_.emplace(file.name, &file);
    }
    for (const auto& [id, file] : known) {
      if (IsWanted(file)) followed_names_.insert(file.first_name);
    }
  }

  Reconciliation Run(bool skip_new) && {
    std::vector<const LedgerEntry*> loose = PlaceUnchanged();
    for (const auto& [name, file] : free_) {
      if (!file->stat.identity.empty()) by_identity_.emplace(file->stat.identity, file);
    }
    Find(loose, &Reconciler::ByIdentity);
    Find(loose, &Reconciler::ByName);
    Find(loose, &Reconciler::ByContent);
    for (const LedgerEntry* file : loose) Lose(*file);

    loose.clear();
    for (const auto& [id, file] : known_) {
      if (file.vanished && file.status != FileStatus::kRunning) loose.push_back(&file);
    }
    Find(loose, &Reconciler::ByIdentity);
    Find(loose, &Reconciler::ByContent);

    ReleaseOrphanedCopies();
    JudgeTheRest(skip_new);
    if (!result_.changed.empty()) RequireListingHeld();
    return std::move(result_);
  }

 private:
  using Search = const Sighting* (Reconciler::*)(const LedgerEntry& file);

  // A number alone does not make it one: "worker-1.log" is a file in its own right unless there is a "worker.log".
  bool IsRotation(const std::string& name) const {
    const std::string origin = Unrotated(name);
    return origin != name && (followed_names_.contains(origin) || free_.contains(origin));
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

  const Sighting* ByContent(const LedgerEntry& file) {
    if (file.position.offset == 0) return nullptr;
    const std::string origin = IsRotation(file.name) ? Unrotated(file.name) : file.name;
    const auto is_successor = [&](const Sighting& place) {
      const std::string theirs = Unrotated(place.name);
      const bool is_rotated = (theirs == origin || theirs == file.name) && place.name != file.name;
      const bool is_telling = file.position.offset >= kTellingSize;
      const bool is_moved = place.stat.modified == file.stat.modified && place.stat.size == file.stat.size;
      // A file that vanished earlier would have been known again by its inode, if it had one.
      const bool is_likely = is_rotated || ((is_moved || is_telling) && (!file.vanished || file.stat.identity.empty()));
      const bool is_of_interest = place.state != State::kIgnored || is_rotated || !file.vanished;
      return is_likely && is_of_interest && Holds(place, file) && HoldsAll(place, file);
    };
    for (const auto& [name, place] : free_) {
      if (is_successor(*place)) return place;
    }
    if (!IsWanted(file) || file.vanished) return nullptr;
    const auto copy = std::ranges::find_if(copies_, [&](const Copy& each) { return is_successor(*each.place); });
    if (copy == copies_.end()) return nullptr;
    return Drop(copy);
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
    const bool is_replaced = is_live && std::ranges::find(listing_, file.name, &Sighting::name) != listing_.end();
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
    std::erase_if(result_.changed, [&](const LedgerEntry& other) { return file.id != 0 && other.id == file.id; });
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
      const auto original = std::ranges::find_if(known_, [&](const auto& entry) {
        const LedgerEntry& file = entry.second;
        return file.id < copy.file->id && file.name == copy.file->first_name && IsWanted(file) &&
               file.whereabouts == Whereabouts::kInSource && file.position.offset == 0;
      });
      if (original == known_.end()) continue;
      const auto place = result_.places.find(original->first);
      if (place == result_.places.end() || !StartsWith(*place->second, *copy.place)) Drop(copies_.begin() + i);
    }
  }

  void JudgeTheRest(bool skip_new) {
    if (free_.empty()) return;
    std::unordered_set<std::string_view> identities;  // A hard link, or a rename during the listing, shows one twice.
    for (const auto& [id, place] : result_.places) identities.insert(place->stat.identity);

    std::vector<const Sighting*> copies;
    for (const Sighting* file : InOrderOfWriting()) {
      const std::string origin = Unrotated(file->name);
      const bool is_rotated = origin != file->name;
      const bool is_ignored = file->state == State::kIgnored;
      const bool has_suffix = WithoutRotationSuffix(file->name) != file->name;
      if (file->stat.size == 0 && IsRotation(file->name)) continue;  // It may be about to become a copy.
      if (is_ignored && !is_rotated) continue;
      if (!identities.insert(file->stat.identity).second && !file->stat.identity.empty()) continue;
      if (is_rotated && followed_names_.contains(origin) && IsCopyOf(origin, *file)) {
        copies.push_back(file);
      } else if (is_ignored && !(has_suffix && followed_names_.contains(origin))) {
        const auto wanted = free_.find(origin);
        if (has_suffix && wanted != free_.end() && wanted->second->state != State::kIgnored) {
          Skip(*file, Role::kBystander, origin);
        }
      } else if (skip_new && !is_ignored && file->stat.size > 0) {
        Skip(*file, Role::kBacklog, file->name);
      } else if (is_ignored || file->state == State::kReady) {
        Add(*file);
      }
    }
    for (const Sighting* copy : copies) {  // Each comes after its original in the ledger.
      const std::string origin = Unrotated(copy->name);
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
      const std::string origin = Unrotated(file->name);
      return origin != file->name && free_.contains(origin);
    });
    std::stable_sort(files.begin(), rest.begin(),
                     [](const Sighting* a, const Sighting* b) { return a->stat.modified < b->stat.modified; });
    return files;
  }

  bool IsCopyOf(const std::string& name, const Sighting& file) {
    const auto original = std::ranges::find(listing_, name, &Sighting::name);
    return original != listing_.end() && StartsWith(*original, file);
  }

  // What was read by name may have come from a file that took that name after the listing.
  void RequireListingHeld() const {
    for (const auto& [place, head] : heads_) {
      const Location location = source_.Locate(place->name);
      const std::optional<FileStat> now = location.storage->Stat(location.path);
      if (!now || IsAnotherFile(*now, place->stat) || now->size < place->stat.size ||
          (head && *now != place->stat && ReadRange(location, 0, head->size()) != *head)) {
        throw Error(Fault::kChanged, place->name + " is being rotated");
      }
    }
  }

  void Add(const Sighting& place) {
    LedgerEntry file{.name = place.name, .status = FileStatus::kCompleted, .stat = place.stat, .started = WallNow()};
    file.stat.size = 0;
    file.role = Role::kGrowing;
    file.first_name = place.name;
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
  std::map<std::string_view, const Sighting*> free_;     // That no known file has been found in, by name.
  std::unordered_set<std::string_view> followed_names_;  // As they were first seen.
  std::unordered_multimap<std::string_view, const Sighting*> by_identity_;
  std::vector<Copy> copies_;
  std::unordered_map<const Sighting*, std::optional<std::string>> heads_;
  Reconciliation result_;
};

}  // namespace

Reconciliation Reconcile(const FollowedFiles& known, const std::vector<Sighting>& listing, const Source& source,
                         bool skip_new) {
  return Reconciler(known, listing, source).Run(skip_new);
}

std::string_view WithoutRotationSuffix(std::string_view name) {
  if (StemOf(name) != NameOf(name) && (name.ends_with(".old") || name.ends_with(".bak"))) {
    return name.substr(0, name.size() - ExtensionOf(name).size());
  }
  return WithoutStamp(name);
}

bool IsCompressedName(std::string_view name) {
  constexpr std::array kExtensions{".gz", ".zst", ".bz2", ".xz", ".zip"};
  return std::ranges::any_of(kExtensions,
                             [&](const char* each) { return EqualsIgnoringCase(ExtensionOf(name), each); });
}

}  // namespace millrace
