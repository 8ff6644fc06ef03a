#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_set>

#include "engine/intake.h"
#include "format/packing/archive.h"

namespace millrace {

// One archive on its way through a flow. It is claimed, resumed and put away like any file, but has no records. Its
// members are files of their own, whose checkpoints their content confirms, as in a folder.
class ArchiveWalk {
 public:
  // `unfinished` is a member that an earlier run left part-way.
  ArchiveWalk(Run& run, Admission archive, std::optional<LedgerEntry> unfinished);

  // The next member that needs reading, and after the last of them the archive itself, to be closed.
  Admission Next();
  bool is_over() const { return is_over_; }

 private:
  void Start();
  std::optional<Member> NextMember();
  std::optional<Admission> Judge(const Member& member);
  Admission Resume(const Member& member);
  Admission Admit(Admission admission, const Member& member) const;
  std::optional<LedgerEntry> Remembered(const std::string& name) const;
  bool IsIntact(OpenFile& file, const Member& member) const;
  FileStat StatOf(const Member& member) const;
  Location Locate(const Member& member) const;

  Run& run_;
  const std::shared_ptr<OpenFile> file_;
  const std::string name_;
  const std::string key_;
  const FileStat stat_;
  const std::shared_ptr<FileBytes> bytes_;
  const std::unique_ptr<Unwrapped> unwrapped_;
  int64_t first_id_;  // Members with a lower id came in an archive of this name that has been put away.

  std::optional<Archive> members_;
  std::optional<Error> fault_;
  std::optional<LedgerEntry> unfinished_;
  bool must_walk_again_ = false;         // A member had to let the unfinished one go first.
  std::unordered_set<uint64_t> judged_;  // Checksums of names.
  bool is_over_ = false;
};

// Closes an unfinished member that cannot go on. `archive` is what became of its archive.
Admission Abandon(LedgerEntry member, const OpenFile& archive);

}  // namespace millrace
