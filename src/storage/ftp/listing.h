#pragma once

// The lines in which FTP servers describe files.

#include <optional>
#include <string_view>

#include "storage/storage.h"

namespace millrace {

// The time in MDTM, MFMT and the fact "modify", for ParseUtc and FormatUtc.
inline constexpr const char* kFtpTime = "%Y%m%d%H%M%S";

struct FtpEntry {
  enum class Kind {
    kExact,   // `stat` is complete.
    kVague,   // A file whose exact size and time must be asked for.
    kLink,    // Likewise, if it leads to a file.
    kNoFile,  // The folder itself, its parent, a device, or the line "total 12".
  };

  Kind kind = Kind::kNoFile;
  FileStat stat;  // A folder has no size and no time, since servers without MLST cannot be asked for them.
};

// A line of MLSD or MLST (RFC 3659): "type=file;size=3;modify=20250102030405; a.csv". Nothing if it is not one.
std::optional<FtpEntry> ParseFacts(std::string_view line);

// A line of LIST, in the style of `ls -l` or of DOS. Nothing if it is neither. Such lines give times to the minute at
// best, in an unknown zone, so a file is always kVague.
std::optional<FtpEntry> ParseListLine(std::string_view line);

}  // namespace millrace
