#include "storage/local.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "base/error.h"
#include "storage/descriptor.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace {
namespace {

Descriptor Open(const std::string& path, int flags) {
  Descriptor file(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!file) throw SystemError(errno, "open", path);
  return file;
}

Duration SinceEpoch(statx_timestamp time) { return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec); }

bool Examine(int folder, const char* path, int flags, struct statx& status) {
  return statx(folder, path, flags, STATX_BASIC_STATS | STATX_BTIME, &status) == 0;
}

FileStat ToFileStat(std::string_view name, const struct statx& status) {
  const int64_t born = (status.stx_mask & STATX_BTIME) != 0 ? SinceEpoch(status.stx_btime).count() : 0;
  return {.name = std::string(name),
          .is_folder = S_ISDIR(status.stx_mode),
          .size = status.stx_size,
          .modified = WallTime(SinceEpoch(status.stx_mtime)),
          .identity = fmt::format("{:x}.{:x}", status.stx_ino, born),
          .version = fmt::format("{:x}", SinceEpoch(status.stx_ctime).count())};
}

class LocalInput final : public InputStream {
 public:
  LocalInput(const std::string& path, uint64_t offset) : path_(path), file_(Open(path, O_RDONLY)) {
    if (offset > 0 && lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) {
      throw SystemError(errno, "seek in", path);
    }
  }

  size_t Read(std::span<char> into) override { return ReadSome(file_.get(), into, path_); }

 private:
  std::string path_;
  Descriptor file_;
};

class LocalOutput final : public OutputStream {
 public:
  LocalOutput(const std::string& path, Descriptor file, uint64_t offset)
      : path_(path), file_(std::move(file)), length_(offset), flushed_(offset) {
    if (lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) throw SystemError(errno, "seek in", path);
  }

  void Write(std::string_view bytes) override {
    RequireUnharmed(length_);
    WriteAll(file_.get(), bytes, path_);
    length_ += bytes.size();
    // Keeping the disk busy as we go leaves little for the next sync to wait for. That sync reports any failure.
    constexpr uint64_t kFlushEvery = 8 << 20;
    if (length_ - flushed_ >= kFlushEvery) {
      sync_file_range(file_.get(), static_cast<off_t>(flushed_), 0, SYNC_FILE_RANGE_WRITE);
      flushed_ = length_;
    }
  }

  void Sync() override {
    if (fdatasync(file_.get()) != 0) throw SystemError(errno, "sync", path_);
    RequireUnharmed(0);
  }

  void Close() override {
    if (close(file_.Release()) != 0) throw SystemError(errno, "close", path_);
  }

 private:
  // Writes to a file that has been deleted or emptied succeed, and are lost.
  void RequireUnharmed(uint64_t length) const {
    struct stat status{};
    if (fstat(file_.get(), &status) != 0) throw SystemError(errno, "examine", path_);
    if (status.st_nlink > 0 && static_cast<uint64_t>(status.st_size) >= length) return;
    throw Error(Fault::kChanged, fmt::format("{} was deleted or emptied while it was being written", path_));
  }

  std::string path_;
  Descriptor file_;
  uint64_t length_;
  uint64_t flushed_;
};

std::unique_ptr<OutputStream> WriteAlone(const std::string& path, int flags, uint64_t length) {
  Descriptor file = Open(path, O_WRONLY | flags);
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error(Fault::kUnavailable, fmt::format("cannot write {}: another flow or sink is writing it", path),
                "give each its own output file");
  }
  const auto end = static_cast<off_t>(length);
  if (lseek(file.get(), 0, SEEK_END) != end && ftruncate(file.get(), end) != 0)
    throw SystemError(errno, "cut back", path);
  return std::make_unique<LocalOutput>(path, std::move(file), length);
}

class LocalStorage final : public Storage {
 public:
  bool is_local() const override { return true; }

  std::string Uri(const std::string& path) const override { return path; }

  std::vector<FileStat> List(const std::string& folder) override {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    if (!listing) throw SystemError(errno, "list", folder);
    const int folder_fd = dirfd(listing.get());
    std::vector<FileStat> entries;
    for (;;) {
      errno = 0;
      const dirent* entry = readdir(listing.get());
      if (entry == nullptr) break;
      struct statx status{};
      if (!IsPlainName(entry->d_name)) continue;
      if (!Examine(folder_fd, entry->d_name, AT_SYMLINK_NOFOLLOW, status)) {
        if (errno == ENOENT) continue;  // Gone since it was listed.
        throw SystemError(errno, "examine", JoinPath(folder, entry->d_name));
      }
      const bool is_link = S_ISLNK(status.stx_mode);
      if (is_link && !Examine(folder_fd, entry->d_name, 0, status)) continue;
      if (S_ISREG(status.stx_mode) || (S_ISDIR(status.stx_mode) && !is_link)) {
        entries.push_back(ToFileStat(entry->d_name, status));
      }
    }
    if (errno != 0) throw SystemError(errno, "list", folder);
    return entries;
  }

  std::optional<FileStat> Stat(const std::string& path) override {
    struct statx status{};
    if (Examine(AT_FDCWD, path.c_str(), 0, status)) return ToFileStat(NameOf(path), status);
    if (errno == ENOENT) return std::nullopt;
    throw SystemError(errno, "examine", path);
  }

  std::unique_ptr<InputStream> OpenRead(const std::string& path, uint64_t offset) override {
    return std::make_unique<LocalInput>(path, offset);
  }

  std::unique_ptr<OutputStream> Create(const std::string& path) override {
    return WriteAlone(path, O_CREAT | O_EXCL, 0);
  }

  std::unique_ptr<OutputStream> Continue(const std::string& path, uint64_t length) override {
    return WriteAlone(path, length == 0 ? O_CREAT : 0, length);
  }

  // Neither locks nor cuts back, so that a paused node which wakes up in here only writes the same bytes again.
  void WriteAt(Storage& source, const std::string& from, const std::string& to, uint64_t offset) override {
    LocalOutput output(to, Open(to, O_WRONLY | O_CREAT), offset);
    CopyToEnd(*source.OpenRead(from, 0), output);
  }

  bool Rename(const std::string& from, const std::string& to) override {
    if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
    if (errno == EINVAL) {  // NFS lacks the flag. Looking first leaves a short race with other writers.
      if (Stat(to)) throw SystemError(EEXIST, "rename " + from + " to", to);
      if (rename(from.c_str(), to.c_str()) == 0) return true;
    }
    if (errno == EXDEV) return false;
    const int code = errno;
    throw SystemError(code, "rename " + from + " to", to);
  }

  void Remove(const std::string& path) override {
    if (unlink(path.c_str()) != 0 && errno != ENOENT) throw SystemError(errno, "remove", path);
  }

  void MakeFolder(const std::string& folder) override {
    const std::optional<FileStat> there = Stat(folder);
    if (there && there->is_folder) return;
    if (there) throw SystemError(ENOTDIR, "make the folder", folder);
    MakeFolder(ParentOf(folder));
    if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) throw SystemError(errno, "make the folder", folder);
    SyncFolder(ParentOf(folder));
  }

  void SyncFolder(const std::string& folder) override {
    // Some network file systems cannot sync a folder, and answer EINVAL; their servers commit names as they come.
    const Descriptor opened = Open(folder, O_RDONLY | O_DIRECTORY);
    if (fsync(opened.get()) != 0 && errno != EINVAL) throw SystemError(errno, "sync", folder);
  }

  void Touch(const std::string& path, WallTime modified) override {
    const int64_t nanoseconds = Duration(modified.time_since_epoch()).count();
    const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000}}};
    if (utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0) throw SystemError(errno, "set the time of", path);
  }
};

}  // namespace

std::shared_ptr<Storage> MakeLocalStorage() { return std::make_shared<LocalStorage>(); }

}  // namespace millrace
