#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "storage/storage.h"

namespace millrace {

// A file system in memory that keeps only the promises of Storage, and can fail at any operation.
//
// At a power loss, each change of a name that no SyncFolder has covered may or may not have happened, and a file's
// unsynced bytes may be there, missing, or zeros. Bytes whose Sync failed stay readable and never become durable, as
// on Linux. Paths under /other are on a second device.
class SimulatedDisk {
 public:
  enum class Outage { kOnce, kFromThenOn };

  // With `local` false it acts as a server, which loses only the end of a file.
  std::shared_ptr<Storage> Mount(bool local = true);

  // Fails the given operation, counted from now and from 0.
  void FailAt(int operation, Outage outage);
  bool has_failed() const;

  // Leaves room for so many more bytes. What is removed or cut off makes room again, and all else goes on working.
  void FillAfter(size_t bytes);

  // Has syncs of these files and folders do nothing, as if the program had left them out.
  void IgnoreSyncs(std::function<bool(const std::string& path, bool is_folder)> of) { ignores_sync_ = std::move(of); }

  // An operation that happens elsewhere but shares the disk's fate. Throws if it is to fail.
  void Operate(std::string_view what);

  // Both end the outage.
  void Repair();
  void LosePower(std::mt19937& random);

  // For the test itself: durable at once, and never failing.
  void Put(const std::string& path, const std::string& bytes);
  std::map<std::string, std::string> Files() const;

 private:
  class Mounted;
  class Input;
  class Output;

  struct Inode {
    int number = 0;
    bool is_folder = false;
    bool on_server = false;
    int version = 0;
    std::string bytes;
    std::string durable;
    std::vector<bool> dirty;  // By byte: whether the next Sync writes it.
  };

  using Names = std::map<std::string, std::shared_ptr<Inode>>;

  // A creation has no `from`, and a removal no `to`.
  struct NameChange {
    std::string from;
    std::string to;
    std::shared_ptr<Inode> inode;
    std::vector<std::string> unsynced_folders;
  };

  static void Apply(const NameChange& change, Names& names);
  static void LoseBytes(Inode& inode, std::mt19937& random);

  std::unique_lock<std::recursive_mutex> Begin(std::string_view what, const std::string& path);
  std::shared_ptr<Inode> Find(const std::string& path) const;  // Throws Fault::kNotFound.
  std::shared_ptr<Inode> Add(const std::string& path, bool is_folder);
  void Change(const std::string& from, const std::string& to, const std::shared_ptr<Inode>& inode);
  void AddFolders(const std::string& folder);
  void SyncNames(const std::string& folder);
  size_t Used() const;

  mutable std::recursive_mutex mutex_;
  Names names_{{"/", std::make_shared<Inode>(Inode{.is_folder = true})}};
  Names at_boot_ = names_;
  std::vector<NameChange> changes_;  // Since then.
  int inodes_ = 0;

  int until_failure_ = -1;
  Outage outage_ = Outage::kOnce;
  bool failed_ = false;
  std::optional<size_t> capacity_;
  std::function<bool(const std::string&, bool)> ignores_sync_;
};

}  // namespace millrace
