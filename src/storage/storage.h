#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace millrace {

struct FileStat {
  std::string name;  // The last part of the path.
  bool is_folder = false;
  uint64_t size = 0;
  WallTime modified;

  // Each is empty where the storage cannot tell, and is the same from List as from Stat.
  std::string identity;  // Tells this file from a later one at the same path, as an inode and its birth time do.
  std::string version;   // Changes with every write, even one that restores the time, as an ETag does.

  bool operator==(const FileStat&) const = default;
};

// Reads a file from front to back. One thread at a time.
class InputStream {
 public:
  virtual ~InputStream() = default;

  // Returns how many bytes were read, which is 0 only at the true end of the file. A remote stream reconnects by
  // itself and goes on at the same byte, or throws Fault::kChanged if it finds another file there.
  virtual size_t Read(std::span<char> into) = 0;
};

// Writes a file from front to back. After an error, what the file holds past its last Sync is unknown.
class OutputStream {
 public:
  virtual ~OutputStream() = default;  // Abandons what Close did not see through.

  virtual void Write(std::string_view bytes) = 0;

  // Makes what was written durable, as far as the storage can. A local stream lets one thread sync while another
  // writes. Never call it again after a failure: the second call can succeed although the bytes are lost.
  virtual void Sync() = 0;

  // Ends the file and reports any write that failed late. Does not imply Sync.
  virtual void Close() = 0;
};

// A place that holds files: the one seam between millrace and the outside world, where tests also inject faults.
//
// Paths use "/" and are absolute within the storage. Every method is thread-safe, has a time limit, and throws Error:
// kNotFound, kExists and kDenied where they fit, kUnavailable once its own retries are used up.
class Storage {
 public:
  virtual ~Storage() = default;

  // Whether it is this machine's file system, with cheap syncs, truncation and atomic renames.
  virtual bool is_local() const { return false; }

  // The path as users know it: a URI without its password. Also names the file in saved state, so it is stable.
  virtual std::string Uri(const std::string& path) const = 0;

  // The files and folders directly in `folder`, in any order. No name is ".", ".." or holds a "/".
  virtual std::vector<FileStat> List(const std::string& folder) = 0;

  // Nothing if the path does not exist.
  virtual std::optional<FileStat> Stat(const std::string& path) = 0;

  // An offset equal to the size gives an empty stream.
  virtual std::unique_ptr<InputStream> OpenRead(const std::string& path, uint64_t offset) = 0;

  // Makes a new file, or throws kExists. Atomic where the protocol allows, which is what lock files rest on.
  virtual std::unique_ptr<OutputStream> Create(const std::string& path) = 0;

  // Goes on writing after the first `length` bytes, dropping any after them. With 0, makes the file if it is missing.
  // The caller has seen that the file is at least that long. Only a local storage is asked to drop some but not all.
  virtual std::unique_ptr<OutputStream> Continue(const std::string& path, uint64_t length) = 0;

  // Never replaces: throws kExists. Returns false, having done nothing, if the two paths are on different devices.
  [[nodiscard]] virtual bool Rename(const std::string& from, const std::string& to) = 0;

  // A file that is already gone is not an error.
  virtual void Remove(const std::string& path) = 0;

  // With its parents, durably. One that exists is not an error.
  virtual void MakeFolder(const std::string& folder) = 0;

  // Makes the creations, renames and removals in `folder` durable, as far as the storage can.
  virtual void SyncFolder(const std::string& folder) = 0;

  // Makes `to` hold the whole of another storage's file at `offset`, durably. Whatever it holds past `offset` was left
  // by an earlier call with the same bytes, and a server is not sent that again.
  virtual void WriteAt(Storage& source, const std::string& from, const std::string& to, uint64_t offset);

  // Copies a file of another storage to `to`, where it appears whole and durable, or throws kExists. Called again
  // with the same `token` after a crash, it sends only what is missing. The default writes to a hidden name made from
  // the token, and renames it.
  virtual void PutWhole(Storage& source, const std::string& from, const std::string& to, const std::string& token);

  // Sets the time of a file, where the storage can.
  virtual void Touch(const std::string& /*path*/, WallTime /*modified*/) {}
};

// A path, with the storage that it is on.
struct Location {
  std::shared_ptr<Storage> storage;
  std::string path;

  std::string Uri() const { return storage->Uri(path); }
  Location operator/(std::string_view relative) const;
};

}  // namespace millrace
