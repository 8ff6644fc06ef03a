#include "storage/storage.h"

#include "base/error.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {

void Storage::PutWhole(Storage& source, const std::string& from, const std::string& to, const std::string& token) {
  const std::string folder = ParentOf(to);
  const std::string partial = JoinPath(folder, ".millrace-" + token + ".part");
  // After a power loss a local file can have its length without its bytes, so only a server's part is built upon.
  const std::optional<FileStat> sent = is_local() ? std::nullopt : Stat(partial);
  const uint64_t start = sent ? sent->size : 0;
  CopyToEnd(*source.OpenRead(from, start), *Continue(partial, start));
  MILLRACE_CHECK(Rename(partial, to));
  SyncFolder(folder);
}

Location Location::operator/(std::string_view relative) const { return {storage, JoinPath(path, relative)}; }

}  // namespace millrace
