#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "data/value.h"
#include "format/block.h"
#include "storage/storage.h"

namespace millrace {

// What became of a file's records. Each counts once: rejected if anything made from it was, else delivered if
// anything reached a sink or an aggregate, else filtered.
struct Totals {
  uint64_t delivered = 0;
  uint64_t filtered = 0;
  uint64_t rejected = 0;
  uint64_t rejected_at_parse = 0;           // A part of `rejected`.
  uint64_t rejected_results = 0;            // Rows made from no one record, such as totals. Not a part of it.
  uint64_t withdrawn = 0;                   // Would have been delivered, had the file not failed under `commit: file`.
  std::map<std::string, uint64_t> written;  // Rows, by sink.

  uint64_t read() const { return delivered + filtered + rejected; }
};

// Checksums of the part of a file that has been read, by which its checkpoint is known to belong to it.
struct Fingerprint {
  static constexpr size_t kWindow = 4096;

  uint64_t head = 0;   // Of the first kWindow bytes of that part.
  uint64_t tail = 0;   // Of the last.
  uint64_t whole = 0;  // Of all of it.
};

enum class FileStatus { kRunning, kCompleted, kFailed, kSkipped };

std::string_view StatusName(FileStatus status);
FileStatus StatusNamed(std::string_view name);

// Whether a finished file is still at its path.
enum class Whereabouts {
  kInSource,  // Being read, or kept, or still to be moved or deleted.
  kGone,      // Moved, deleted or replaced. A file at that path is another one.
};

// What a source that is followed makes of a file.
enum class Role {
  kNone,       // The source is not followed.
  kGrowing,    // Its status is that of the last stretch that was read, and more may come.
  kQuiet,      // It was finished for having stopped growing.
  kBacklog,    // It was there before the flow. Its position is a size, and only what follows is wanted.
  kCopy,       // It holds what a followed file starts with, and takes over if that one is truncated.
  kBystander,  // It was rotated away before the flow knew its name.
};

// All that is remembered of one delivery of one file.
struct LedgerEntry {
  int64_t id = 0;
  std::string name;  // Its path below the source's folder.
  FileStatus status = FileStatus::kRunning;
  Whereabouts whereabouts = Whereabouts::kInSource;
  bool to_put_away = false;  // It is finished, and the source has not yet dealt with it.
  int64_t lane = 0;          // That last wrote this, in a cluster.

  bool vanished = false;  // Part-way. If it comes back, it goes on.
  FileStat stat;          // As last seen.
  Position position;
  Fingerprint fingerprint;
  Totals totals;
  Value held;  // The fates so far of records that steps are holding.

  uint64_t resumed_from_byte = 0;
  uint64_t resumed_from_record = 0;
  WallTime started;
  WallTime finished;
  std::string error;           // Why it failed.
  std::string read_signature;  // Of the flow that it failed in.
  std::string moved_to;        // A URI.
  std::string marker;          // See Sighting.
  std::string key;             // See FileFacts.

  Role role = Role::kNone;
  std::string first_name;  // Of a followed file. Steps and sinks know it by this, however it is renamed.

  Value notes;  // Of the checks that it is held to, and of a replay.

  // All that is left of a file that was forgotten.
  bool is_tombstone() const { return status == FileStatus::kSkipped && whereabouts == Whereabouts::kGone; }

  // Everything but the first six members, which the store keeps where it can search them.
  std::string EncodeDetail() const;
  void DecodeDetail(std::string_view json);
};

// File names can be any bytes, and JSON holds only UTF-8. These lose nothing.
Value SaveName(const std::string& name);
std::string LoadName(const Value& saved);

}  // namespace millrace
