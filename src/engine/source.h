#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/stop.h"
#include "engine/scope.h"
#include "storage/storage.h"

namespace millrace {

// A file that a source has come across.
struct Sighting {
  enum class State {
    kReady,
    kSettling,  // Will be ready by itself, if it stays as it is.
    kWaiting,   // For something outside: a marker, an age, another node.
    kIgnored,
  };

  std::string name;  // Its path below the source's folder.
  FileStat stat;
  State state = State::kReady;
  std::string why;     // If it is not ready.
  std::string marker;  // Tells the marker that vouches for it, if one does, from a later one of that name.
};

// Finds input files and puts them away afterwards. It knows nothing of what has been read; the ledger does.
class Source {
 public:
  virtual ~Source() = default;

  // Comes first. The token is the same in every run, and unlike that of any other flow, so a claim can bear it. In
  // a cluster the other nodes have it too.
  virtual void Start(const std::string& /*token*/, bool /*in_cluster*/) {}

  // Everything in the folder now, in the order in which it should be read.
  virtual std::vector<Sighting> Scan() = 0;

  // In place of Scan, if all that has happened since the last one is that these files were written to.
  virtual std::optional<std::vector<Sighting>> ScanWritten() { return std::nullopt; }

  virtual Location Locate(const std::string& name) const = 0;

  enum class Wake {
    kNothing,
    kChange,  // A file may have come, or settled.
    kPoll,    // The interval or the schedule says that it is time to look.
  };

  // Returns when another scan is worth while, and after `at_most` in any case.
  virtual Wake AwaitChange(Duration at_most, const Stop& stop) = 0;

  // Takes a file for this process, or returns why it cannot. Release follows once the file has been put away, or when
  // the run ends, and may come from another thread than Claim.
  virtual std::optional<std::string> Claim(const std::string& /*name*/) { return std::nullopt; }
  virtual void Release(const std::string& /*name*/) {}

  // Called about once a second while files are being read, from yet another thread, to show that the claims are alive.
  virtual void KeepAlive() {}

  // Moves or deletes a finished file, or keeps it. Returns where it went, "" if it was deleted, and nothing if it
  // stays. The engine has committed the file, has checked that it is unchanged, and calls again later after an Error.
  // Runs on the commit thread.
  virtual std::optional<std::string> PutAway(const FileFacts& file, bool failed) = 0;

  virtual bool Keeps(bool failed) const = 0;  // Whether PutAway would leave the file.

  // In place of PutAway, for a file that is gone already. It may have been put away just before a crash, so the next
  // Sync must cover that too.
  virtual void NoteGone(const FileFacts& /*file*/, bool /*failed*/) {}

  // Makes the moves and deletions so far durable.
  virtual void Sync() {}
};

// For files that keep growing, and may be rotated.
struct Following {
  // A file that has not changed for this long is finished: its unfinished last record is read, and it is put away.
  std::optional<Duration> finish_after;
  Duration forget_after = std::chrono::hours(1);  // A file that is gone.
};

struct SourcePlan {
  std::function<std::unique_ptr<Source>()> make;
  std::optional<Following> follow;

  size_t files_per_poll = 0;  // 0 is no limit.
  Duration pause_between_files{};
  bool skip_existing = false;   // The files that are there on the first run are never read.
  bool one_pass = false;        // No checkpoint outlives the run, so the ends of what was read are fingerprint enough.
  bool changes_source = false;  // It moves or deletes files.
  std::vector<Location> folders;  // That it reads from, then those that it moves to; for `check --connect`.
};

}  // namespace millrace
