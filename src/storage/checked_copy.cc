#include "storage/checked_copy.h"

#include <fmt/core.h>

#include "base/checksum.h"
#include "base/log.h"
#include "storage/path.h"
#include "storage/read_only.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

// Says that its files are shorter than they are. A server is sent no more than the size that Stat gives.
class Shortened final : public ReadOnlyStorage {
 public:
  Shortened(Storage& storage, uint64_t length) : storage_(storage), length_(length) {}

  std::string Uri(const std::string& path) const override { return storage_.Uri(path); }
  std::optional<FileStat> Stat(const std::string& /*path*/) override { return FileStat{.size = length_}; }

  std::unique_ptr<InputStream> OpenRead(const std::string& path, uint64_t offset) override {
    return storage_.OpenRead(path, offset);
  }

 private:
  Storage& storage_;
  uint64_t length_;
};

bool Has(const Location& file, uint64_t checksum) { return ChecksumOfPrefix(file, UINT64_MAX) == checksum; }

void RequireUndamaged(const Location& draft, uint64_t checksum) {
  if (Has(draft, checksum)) return;
  throw Error(Fault::kCorrupt, fmt::format("{} no longer has the checksum of the bytes that were read", draft.Uri()),
              "use millrace forget on the file that it was made from, and then remove it");
}

}  // namespace

void CopyAhead(const Location& from, uint64_t length, const Location& to) {
  MILLRACE_CHECK(!to.storage->is_local());
  Shortened source(*from.storage, length);
  to.storage->WriteAt(source, from.path, to.path, 0);
}

bool CopyChecked(const Location& from, uint64_t checksum, const Location& to) {
  for (const bool is_last_try : {false, true}) {
    to.storage->WriteAt(*from.storage, from.path, to.path, 0);
    try {
      if (Has(to, checksum)) return true;
    } catch (const Error& error) {
      if (error.fault() != Fault::kDenied) throw;
      RequireUndamaged(from, checksum);
      return false;
    }
    to.storage->Remove(to.path);
    RequireUndamaged(from, checksum);
    if (!is_last_try) LogWarning("{} does not have the checksum of what was sent, so it is sent again", to.Uri());
  }
  throw Error(Fault::kUnavailable, fmt::format("{} twice failed to have the checksum of what was sent", to.Uri()),
              "find out whether the server changes files, as a virus scanner or a text mode does");
}

std::string MoveChecked(const Location& from, uint64_t checksum, const Location& to) {
  if (from.storage == to.storage) {
    RequireUndamaged(from, checksum);
    return MoveFile(from, to);
  }
  const Location folder{to.storage, ParentOf(to.path)};
  const Location partial = folder / (".millrace-" + Hex(Checksum(from.Uri())) + ".part");
  std::string path = to.path;
  if (HaveSameBytes(from, to)) {  // A crash fell between the renaming and the removal.
    to.storage->Remove(partial.path);
  } else {
    to.storage->MakeFolder(folder.path);
    if (!CopyChecked(from, checksum, partial)) {
      LogWarning("{} cannot be read back, so its checksum is not compared", to.Uri());
    }
    path = MoveFile(partial, to);
  }
  to.storage->SyncFolder(folder.path);
  from.storage->Remove(from.path);
  return path;
}

}  // namespace millrace
