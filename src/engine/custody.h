#pragma once

#include <mutex>
#include <string>
#include <unordered_set>
#include <vector>

#include "engine/authority.h"

namespace millrace {

// The files that this session has claimed, from when each is opened until it has been put away and the ledger says so.
// What the ledger says of such a file may be out of date, so scans pass over it.
class Custody {
 public:
  Custody(Run& run, Source& source, Authority& authority) : run_(run), source_(source), authority_(authority) {}
  ~Custody();

  // These are thread-safe. Claim returns why the file cannot be had, if so.
  std::optional<std::string> Claim(const std::string& name);
  void Release(const std::string& name);
  bool Has(const std::string& name);
  std::unordered_set<std::string> Names();

  // Takes a claimed file whose last commit is durable, and which has `to_put_away` set.
  void Finished(LedgerEntry file);

  // For the commit thread: moves or deletes the finished files as a group. One that fails is tried again later.
  void PutAwayFinished();

 private:
  struct Pending {
    LedgerEntry file;
    int failures = 0;
    Instant due;
  };

  void ReleaseInSource(const std::string& name);
  void PutAway(LedgerEntry& file, bool is_first_try);

  Run& run_;
  Source& source_;
  Authority& authority_;
  std::mutex mutex_;
  std::unordered_set<std::string> names_;
  std::vector<Pending> pending_;
};

inline constexpr std::string_view kOnAnotherNode = "another node has it";

FileFacts FactsOf(const LedgerEntry& file, const Location& location);

}  // namespace millrace
