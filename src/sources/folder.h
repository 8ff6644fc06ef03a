#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/source.h"
#include "sources/schedule.h"

namespace millrace {

// What becomes of a finished file. A move never replaces: the file gets a numbered name.
struct Disposal {
  enum class Action { kKeep, kDelete, kMove };

  Action action = Action::kKeep;
  Location folder;
  std::function<std::string(const FileFacts& file)> name;  // Its path below `folder`. Unset, it keeps the one it had.
  bool make_folder = true;                                 // If not, a move fails until `folder` exists.
  bool touch = false;                                      // It gets the time of the move.
};

struct FolderOptions {
  enum class Order { kName, kSize, kTime };

  Location root;  // A folder, or a single file.
  bool recursive = false;
  std::vector<Location> avoid;  // Files and folders under the root that are never input.

  std::function<bool(const std::string& name)> matches;  // Given the path below the root. Unset, all match.
  bool skip_temporary = true;                            // Hidden names, and those that uploads and editors use.
  uint64_t min_size = 0;
  uint64_t max_size = UINT64_MAX;
  Duration min_age{};
  Duration max_age = Duration::max();

  Duration stable_for{};
  std::string marker;   // ".done" waits for "a.csv.done", and "*.done" for "a.done". It is put away with its file.
  std::string sidecar;  // Likewise, but it has something to say, so an empty one does not count.

  Order order = Order::kName;
  bool descending = false;

  Duration poll = std::chrono::seconds(10);
  std::optional<Schedule> schedule;  // In place of `poll`.
  bool notice_changes = true;        // Look at once when the system tells of a new local file. Not with a schedule.
  bool follows = false;  // Files are never whole, so every write counts as a change. Set by PlanFollowedFolder.

  std::function<void(const std::vector<Sighting>& files)> on_scan;  // If set, it is shown each whole listing.

  Disposal done;
  Disposal failed;
};

// A drop folder on any storage.
std::unique_ptr<Source> MakeFolderSource(FolderOptions options);
SourcePlan PlanFolderSource(FolderOptions options);

// The same for files that grow.
SourcePlan PlanFollowedFolder(FolderOptions options, Following following);

}  // namespace millrace
