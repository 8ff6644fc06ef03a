#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "engine/custody.h"
#include "engine/parcel.h"

namespace millrace {

// A file to be read from its entry's position, or else to be closed with a failure.
struct Admission {
  std::shared_ptr<OpenFile> file;
  std::unique_ptr<InputStream> stream;
  std::optional<Error> failure;
};

// Sets what the source shows against what the ledger remembers, and decides which file is read next and from where.
// A name only proposes a checkpoint; the file's content confirms it.
class Intake {
 public:
  Intake(Run& run, Source& source, Custody& custody, Authority& authority)
      : run_(run), source_(source), custody_(custody), authority_(authority) {}

  // The next file of the last scan that needs reading.
  std::optional<Admission> Next();

  // Scans if the source has news within `patience`.
  void Look(Duration patience);

  // Under `once`, with every commit over: whether no file is left that could become ready by itself.
  bool IsThrough();

 private:
  void Start();
  void Scan();
  void Begin();
  bool IsSettled(const Sighting& file);
  bool HasOnlyAnOldMarker(const Sighting& file);
  void PublishNotices(std::map<std::string, Notice> notices);

  std::optional<Admission> ResumeUnfinished();
  std::optional<Admission> Admit(const Sighting& file);
  std::optional<Admission> Examine(const Sighting& file, const Location& location);
  std::shared_ptr<OpenFile> NewFile(const Sighting& file, const Location& location, std::optional<LedgerEntry> before);

  Run& run_;
  Source& source_;
  Custody& custody_;
  Authority& authority_;

  bool started_ = false;
  std::string token_;
  std::optional<LedgerEntry> unfinished_;  // Steps and sinks have it open, so no other file may come before it.
  bool unfinished_is_ready_ = false;
  bool told_of_unfinished_ = false;

  std::deque<Sighting> queue_;
  bool must_scan_ = false;
  bool expecting_ = false;  // A file is settling.
  size_t allowance_ = 0;    // Files that may be started before the next poll.
  Instant resting_until_;

  std::unordered_map<std::string, uint64_t> settled_;     // Finished files that are kept, with a digest of their stat.
  std::unordered_map<std::string, std::string> refused_;  // Why files of the last scan could not be had.
  std::optional<std::map<std::string, Notice>> notices_;  // As stored.
};

}  // namespace millrace
