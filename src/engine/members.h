#pragma once

// How the ledger tells archives and their members from other files.

#include <optional>
#include <string>

#include "state/ledger.h"

namespace millrace {

inline constexpr const char* kIsArchiveNote = "is_archive";
inline constexpr const char* kMemberOfNote = "member_of";

// Its entry has no records, and is running for as long as a member is.
inline bool IsArchive(const LedgerEntry& file) { return file.notes[kIsArchiveNote].boolean(); }

// The name of the file in the source that holds it, if it is a member.
inline std::optional<std::string> ArchiveOf(const LedgerEntry& file) {
  const Value& name = file.notes[kMemberOfNote];
  return name.is_null() ? std::nullopt : std::optional(LoadName(name));
}

}  // namespace millrace
