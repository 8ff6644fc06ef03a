#include "storage/testing/simulated_disk.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <utility>

#include "base/error.h"
#include "storage/path.h"

namespace millrace {

class SimulatedDisk::Input final : public InputStream {
 public:
  Input(SimulatedDisk& disk, const std::string& path, uint64_t offset)
      : disk_(disk), path_(path), inode_(disk.Find(path)), offset_(offset) {}

  size_t Read(std::span<char> into) override {
    const auto lock = disk_.Begin("read", path_);
    const size_t count = inode_->bytes.copy(into.data(), into.size(), std::min(offset_, inode_->bytes.size()));
    offset_ += count;
    return count;
  }

 private:
  SimulatedDisk& disk_;
  std::string path_;
  std::shared_ptr<Inode> inode_;
  size_t offset_;
};

class SimulatedDisk::Output final : public OutputStream {
 public:
  Output(SimulatedDisk& disk, const std::string& path) : disk_(disk), path_(path), inode_(disk.Find(path)) {}

  // A write that fails has written half.
  void Write(std::string_view bytes) override {
    const auto lock = disk_.Begin("write", path_);
    Append(bytes.substr(0, bytes.size() / 2));
    disk_.Operate("go on writing " + path_);
    Append(bytes.substr(bytes.size() / 2));
  }

  void Sync() override {
    const auto lock = disk_.Begin("sync", path_);
    if (disk_.ignores_sync_ && disk_.ignores_sync_(path_, false)) return;
    const std::vector<bool> dirty = std::exchange(inode_->dirty, std::vector<bool>(inode_->bytes.size()));
    // A server reports a failed sync again, and a process that is dead cannot have seen one fail.
    if (inode_->on_server || disk_.outage_ == Outage::kFromThenOn) inode_->dirty = dirty;
    disk_.Operate("go on syncing " + path_);
    inode_->dirty.assign(dirty.size(), false);
    inode_->durable.resize(dirty.size());
    for (size_t i = 0; i < dirty.size(); ++i) {
      if (dirty[i]) inode_->durable[i] = inode_->bytes[i];
    }
  }

  void Close() override { disk_.Begin("close", path_); }

 private:
  void Append(std::string_view bytes) {
    const size_t room = disk_.capacity_ ? *disk_.capacity_ - std::min(disk_.Used(), *disk_.capacity_) : bytes.size();
    inode_->bytes += bytes.substr(0, room);
    inode_->dirty.resize(inode_->bytes.size(), true);
    ++inode_->version;
    if (room >= bytes.size()) return;
    disk_.failed_ = true;
    throw SystemError(ENOSPC, "write", path_);
  }

  SimulatedDisk& disk_;
  std::string path_;
  std::shared_ptr<Inode> inode_;
};

class SimulatedDisk::Mounted final : public Storage {
 public:
  Mounted(SimulatedDisk& disk, bool local) : disk_(disk), local_(local) {}

  bool is_local() const override { return local_; }
  std::string Uri(const std::string& path) const override { return path; }

  std::vector<FileStat> List(const std::string& folder) override {
    const auto lock = disk_.Begin("list", folder);
    disk_.Find(folder);
    std::vector<FileStat> entries;
    for (const auto& [path, inode] : disk_.names_) {
      if (path != folder && ParentOf(path) == folder) entries.push_back(Describe(path, *inode));
    }
    return entries;
  }

  std::optional<FileStat> Stat(const std::string& path) override {
    const auto lock = disk_.Begin("examine", path);
    return disk_.names_.contains(path) ? std::optional(Describe(path, *disk_.Find(path))) : std::nullopt;
  }

  std::unique_ptr<InputStream> OpenRead(const std::string& path, uint64_t offset) override {
    const auto lock = disk_.Begin("open", path);
    return std::make_unique<Input>(disk_, path, offset);
  }

  std::unique_ptr<OutputStream> Create(const std::string& path) override {
    const auto lock = disk_.Begin("create", path);
    disk_.Add(path, false)->on_server = !local_;
    return std::make_unique<Output>(disk_, path);
  }

  std::unique_ptr<OutputStream> Continue(const std::string& path, uint64_t length) override {
    const auto lock = disk_.Begin("open for writing", path);
    if (length == 0 && !disk_.names_.contains(path)) return Create(path);
    Inode& inode = *disk_.Find(path);
    MILLRACE_CHECK(length <= inode.bytes.size() && (local_ || length == 0 || length == inode.bytes.size()));
    inode.version += length == inode.bytes.size() ? 0 : 1;
    inode.bytes.resize(length);
    inode.dirty.resize(length);
    return std::make_unique<Output>(disk_, path);
  }

  bool Rename(const std::string& from, const std::string& to) override {
    const auto lock = disk_.Begin("rename", from);
    const std::shared_ptr<Inode> inode = disk_.Find(from);
    disk_.Find(ParentOf(to));
    if (from.starts_with("/other/") != to.starts_with("/other/")) return false;
    if (disk_.names_.contains(to)) throw SystemError(EEXIST, "rename to", to);
    disk_.Change(from, to, inode);
    return true;
  }

  void Remove(const std::string& path) override {
    const auto lock = disk_.Begin("remove", path);
    if (disk_.names_.contains(path)) disk_.Change(path, "", nullptr);
  }

  void MakeFolder(const std::string& folder) override {
    const auto lock = disk_.Begin("make the folder", folder);
    disk_.AddFolders(folder);
  }

  void SyncFolder(const std::string& folder) override {
    const auto lock = disk_.Begin("sync", folder);
    disk_.Find(folder);
    if (!disk_.ignores_sync_ || !disk_.ignores_sync_(folder, true)) disk_.SyncNames(folder);
  }

 private:
  static FileStat Describe(const std::string& path, const Inode& inode) {
    return {.name = std::string(NameOf(path)),
            .is_folder = inode.is_folder,
            .size = inode.bytes.size(),
            .identity = std::to_string(inode.number),
            .version = std::to_string(inode.version)};
  }

  SimulatedDisk& disk_;
  bool local_;
};

std::shared_ptr<Storage> SimulatedDisk::Mount(bool local) { return std::make_shared<Mounted>(*this, local); }

void SimulatedDisk::FailAt(int operation, Outage outage) {
  const std::lock_guard lock(mutex_);
  until_failure_ = operation;
  outage_ = outage;
  failed_ = false;
  capacity_.reset();
}

void SimulatedDisk::FillAfter(size_t bytes) {
  const std::lock_guard lock(mutex_);
  Repair();
  capacity_ = Used() + bytes;
}

bool SimulatedDisk::has_failed() const {
  const std::lock_guard lock(mutex_);
  return failed_;
}

void SimulatedDisk::Operate(std::string_view what) {
  const std::lock_guard lock(mutex_);
  const bool is_down = failed_ && outage_ == Outage::kFromThenOn;
  if (!is_down && std::exchange(until_failure_, std::max(until_failure_ - 1, -1)) != 0) return;
  failed_ = true;
  throw Error(Fault::kUnavailable, fmt::format("cannot {}: the disk failed", what));
}

void SimulatedDisk::Repair() { FailAt(-1, Outage::kOnce); }

void SimulatedDisk::LosePower(std::mt19937& random) {
  const std::lock_guard lock(mutex_);
  Repair();
  // A change that happened implies the earlier ones to the same names, and nothing about any others.
  std::set<std::string> touched_later;
  std::vector<const NameChange*> happened;
  for (auto change = changes_.rbegin(); change != changes_.rend(); ++change) {
    const bool is_implied = touched_later.contains(change->from) || touched_later.contains(change->to);
    if (!change->unsynced_folders.empty() && !is_implied && random() % 2 == 0) continue;
    happened.insert(happened.begin(), &*change);
    touched_later.insert({change->from, change->to});
    touched_later.erase("");
  }
  for (const NameChange* change : happened) Apply(*change, at_boot_);
  changes_.clear();
  names_ = at_boot_;
  for (const auto& [path, inode] : names_) LoseBytes(*inode, random);
}

void SimulatedDisk::LoseBytes(Inode& inode, std::mt19937& random) {
  if (inode.bytes == inode.durable) return;
  const size_t shorter = std::min(inode.bytes.size(), inode.durable.size());
  const std::array sizes{inode.durable.size(), inode.bytes.size(), (shorter + inode.bytes.size()) / 2};
  inode.durable.resize(sizes.at(random() % sizes.size()));
  const bool bytes_landed = inode.on_server || random() % 2 == 0;
  for (size_t i = 0; bytes_landed && i < std::min(inode.durable.size(), inode.bytes.size()); ++i) {
    if (inode.dirty[i]) inode.durable[i] = inode.bytes[i];
  }
  inode.bytes = inode.durable;
  inode.dirty.assign(inode.bytes.size(), false);
  ++inode.version;
}

void SimulatedDisk::Put(const std::string& path, const std::string& bytes) {
  const std::lock_guard lock(mutex_);
  AddFolders(ParentOf(path));
  Inode& inode = *(names_.contains(path) ? Find(path) : Add(path, false));
  inode.bytes = inode.durable = bytes;
  inode.dirty.assign(bytes.size(), false);
  ++inode.version;
  SyncNames(ParentOf(path));
}

std::map<std::string, std::string> SimulatedDisk::Files() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> files;
  for (const auto& [path, inode] : names_) {
    if (!inode->is_folder) files[path] = inode->bytes;
  }
  return files;
}

void SimulatedDisk::Apply(const NameChange& change, Names& names) {
  names.erase(change.from);
  if (!change.to.empty()) names[change.to] = change.inode;
}

std::unique_lock<std::recursive_mutex> SimulatedDisk::Begin(std::string_view what, const std::string& path) {
  std::unique_lock lock(mutex_);
  Operate(fmt::format("{} {}", what, path));
  return lock;
}

std::shared_ptr<SimulatedDisk::Inode> SimulatedDisk::Find(const std::string& path) const {
  const auto found = names_.find(path);
  if (found == names_.end()) throw SystemError(ENOENT, "find", path);
  return found->second;
}

std::shared_ptr<SimulatedDisk::Inode> SimulatedDisk::Add(const std::string& path, bool is_folder) {
  Find(ParentOf(path));
  if (names_.contains(path)) throw SystemError(EEXIST, "create", path);
  auto inode = std::make_shared<Inode>(Inode{.number = ++inodes_, .is_folder = is_folder});
  Change("", path, inode);
  return inode;
}

void SimulatedDisk::Change(const std::string& from, const std::string& to, const std::shared_ptr<Inode>& inode) {
  NameChange& change = changes_.emplace_back(NameChange{from, to, inode});
  for (const std::string& path : {from, to}) {
    if (!path.empty()) change.unsynced_folders.push_back(ParentOf(path));
  }
  Apply(change, names_);
}

void SimulatedDisk::AddFolders(const std::string& folder) {
  if (names_.contains(folder)) return;
  AddFolders(ParentOf(folder));
  Add(folder, true);
  changes_.back().unsynced_folders.clear();
}

void SimulatedDisk::SyncNames(const std::string& folder) {
  for (NameChange& change : changes_) std::erase(change.unsynced_folders, folder);
}

size_t SimulatedDisk::Used() const {
  size_t used = 0;
  for (const auto& [path, inode] : names_) used += inode->bytes.size();
  return used;
}

}  // namespace millrace
