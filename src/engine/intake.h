#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "engine/custody.h"
#include "engine/file_bytes.h"
#include "engine/parcel.h"

namespace millrace {

// A file to be read from its entry's position, or else to be closed with a failure.
struct Admission {
  std::shared_ptr<OpenFile> file;
  std::unique_ptr<FileBytes> bytes;
  std::optional<Error> failure;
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

  static std::shared_ptr<OpenFile> Open(LedgerEntry entry, const Location& location, bool resumed);

  // Tells `status` why files are not being read.
  void PublishNotices(std::map<std::string, Notice> notices);

  Run& run_;
  Source& source_;
  Custody& custody_;
  Authority& authority_;
  std::optional<std::map<std::string, Notice>> notices_;  // As stored.
};

// The flow's options, with the format of a followed file that has the name of a rotation.
ReadOptions OptionsFor(const LedgerEntry& file, const Flow& flow);

// For files that arrive whole, and for files that grow.
std::unique_ptr<Intake> MakeDropIntake(Run& run, Source& source, Custody& custody, Authority& authority);
std::unique_ptr<Intake> MakeFollowingIntake(Run& run, Source& source, Custody& custody, Authority& authority);

}  // namespace millrace
