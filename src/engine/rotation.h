#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/source.h"
#include "state/store.h"

namespace millrace {

using FollowedFiles = std::map<int64_t, LedgerEntry>;  // By id.

// What a listing shows to have become of the files that are followed.
struct Reconciliation {
  std::vector<LedgerEntry> changed;           // Renamed, lost, or new. A new one has the id 0.
  std::map<int64_t, const Sighting*> places;  // Of the known files that are in the source.
  std::vector<std::string> news;              // For the log.
  std::vector<std::string> gaps;
};

// What to make of the files that are not known.
struct Newcomers {
  bool are_backlog = false;

  // The rotations of a file that is new itself are read if they are as young as this.
  WallTime rotated_since = WallTime::max();
};

// Finds each known file in `listing`, however it has been rotated, and judges the files that are left over. Reads the
// ends of the files that have changed, and throws Fault::kChanged or Fault::kNotFound if the listing is out of date by
// then.
Reconciliation Reconcile(const FollowedFiles& known, const std::vector<Sighting>& listing, const Source& source,
                         Newcomers newcomers);

// Whether its records are, and it is not just remembered so as to be left alone.
bool IsWanted(const LedgerEntry& file);

}  // namespace millrace
