#include "storage/storage.h"

#include "base/error.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {

void Storage::WriteAt(Storage& source, const std::string& from, const std::string& to, uint64_t offset) {
  // After a power loss a local file can have its length without its bytes, so only a server's are built upon.
  const uint64_t start = is_local() ? offset : Stat(to).value_or(FileStat()).size;
  CopyToEnd(*source.OpenRead(from, start - offset), *Continue(to, start));
}

void Storage::PutWhole(Storage& source, const std::string& from, const std::string& to, const std::string& token) {
  const std::string folder = ParentOf(to);
  const std::string partial = JoinPath(folder, ".millrace-" + token + ".part");
  WriteAt(source, from, partial, 0);
  if (!Rename(partial, to)) throw Error(Fault::kDenied, "cannot write " + Uri(to) + ": files cannot be renamed there");
  SyncFolder(folder);
}

Location Location::operator/(std::string_view relative) const { return {storage, JoinPath(path, relative)}; }

}  // namespace millrace
