#pragma once

#include "base/error.h"
#include "storage/storage.h"

namespace millrace {

// The base of a storage that only shows some bytes as a file: it has to provide Uri, Stat and OpenRead.
class ReadOnlyStorage : public Storage {
 public:
  std::vector<FileStat> List(const std::string& folder) override { Refuse(folder); }
  std::unique_ptr<OutputStream> Create(const std::string& path) final { Refuse(path); }
  std::unique_ptr<OutputStream> Continue(const std::string& path, uint64_t /*length*/) final { Refuse(path); }
  bool Rename(const std::string& from, const std::string& /*to*/) final { Refuse(from); }
  void Remove(const std::string& path) final { Refuse(path); }
  void MakeFolder(const std::string& folder) final { Refuse(folder); }
  void SyncFolder(const std::string& folder) final { Refuse(folder); }

 protected:
  [[noreturn]] void Refuse(const std::string& path) const {
    throw Error(Fault::kUsage, Uri(path) + " can only be read, once, from front to back", "save it to a file first");
  }
};

}  // namespace millrace
