#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "engine/custody.h"
#include "engine/file_bytes.h"
#include "engine/parcel.h"
#include "engine/unwrapped.h"

namespace millrace {

// A file to be read from its entry's position, or else to be closed with a failure.
struct Admission {
  std::shared_ptr<OpenFile> file;
  std::unique_ptr<FileBytes> bytes;
  std::optional<Error> failure;
  std::unique_ptr<Unwrapped> unwrapped;  // If it is set, it is read in place of `bytes`.
  bool closes_archive = false;           // It is one whose members have all been admitted.
};

// Sets what the source shows against what the ledger remembers, and decides which file is read next and from where.
// A name only proposes a checkpoint; the file's content confirms it.
class Intake {
 public:
  virtual ~Intake() = default;

  // The next file of the last scan that needs reading.
  virtual std::optional<Admission> Next() = 0;

  // With every commit over: scans if the source has news within `patience`.
  virtual void Look(Duration patience) = 0;

  // Under `once`, with every commit over: whether no file is left that could become ready by itself.
  virtual bool IsThrough() = 0;

 protected:
  Intake(Run& run, Source& source, Custody& custody, Authority& authority)
      : run_(run), source_(source), custody_(custody), authority_(authority) {}

  static inline const std::string kBegunSlot = kSharedSlot + std::string("/begun");  // Set by a flow's first run.

  // Tells `status` why files are not being read.
  void PublishNotices(std::map<std::string, Notice> notices);

  Run& run_;
  Source& source_;
  Custody& custody_;
  Authority& authority_;
  std::optional<std::map<std::string, Notice>> notices_;  // As stored.
};

std::shared_ptr<OpenFile> Open(LedgerEntry entry, const Location& location, bool resumed);

// Whether the file still starts with the bytes that were read from it. The two windows catch a file that merely shares
// a header; if it has been written to since, all of those bytes are checked.
bool IsIntact(OpenFile& file, const FileStat& now, const Flow& flow);

// Whether it failed with nothing delivered, under other options than the flow has now.
bool MayWorkNow(const LedgerEntry& file, const Flow& flow);

// Whether the ledger has dealt with a file just as it is now.
bool Covers(const std::optional<LedgerEntry>& last, const FileStat& now, const std::string& marker, const Flow& flow);

// Whether records of a kept file were delivered, which reading it from the top would repeat.
bool HasDelivered(const LedgerEntry& last);

// Admits an intact file at its position, and logs the occasion.
Admission GoOn(std::shared_ptr<OpenFile> file, const FileStat& now, std::string_view occasion);

// The flow's options, with the format of a followed file that has the name of a rotation.
ReadOptions OptionsFor(const LedgerEntry& file, const Flow& flow);

// For files that arrive whole, and for files that grow.
std::unique_ptr<Intake> MakeDropIntake(Run& run, Source& source, Custody& custody, Authority& authority);
std::unique_ptr<Intake> MakeFollowingIntake(Run& run, Source& source, Custody& custody, Authority& authority);

// Unwraps the files that `inputs` admits, and admits the members of an archive in its place.
std::unique_ptr<Intake> AddUnpacking(std::unique_ptr<Intake> inputs, Run& run, Source& source, Custody& custody,
                                     Authority& authority);

}  // namespace millrace
