#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/storage.h"

namespace millrace {

// Takes the next bytes of a download, and returns whether more are wanted. It may block for long, which must not count
// against the server's time limit. It never throws, so it can be called from inside a C library.
using Receiver = std::function<bool(std::string_view bytes)>;

// About how often a download that is waiting for the server calls its receiver with no bytes, so that it can be ended.
inline constexpr std::chrono::milliseconds kHeartbeat{200};

// One login to a server: all that a protocol has to provide. RemoteStorage adds pooling, retries, resuming and guards.
//
// Used by one thread at a time. Each call is a single attempt that gives up when the server has been silent for
// Server::timeout. It throws kNotFound, kExists and kDenied where they fit. After kUnavailable the connection is
// destroyed, which must not wait for the server, and the call may be made again on another.
class Connection {
 public:
  virtual ~Connection() = default;

  // False if a call that did not throw kUnavailable has nevertheless left it unfit for another.
  virtual bool reusable() const { return true; }

  // Names as the server gives them: the caller drops the unsafe ones. Links count as they do in a local folder.
  virtual std::vector<FileStat> List(const std::string& folder) = 0;

  virtual std::optional<FileStat> Stat(const std::string& path) = 0;

  // Hands over `length` bytes from `offset`, which is never none and lies within `file`, as Stat just gave it. Returns
  // early if the receiver says so or the file ends; the caller counts the bytes, and ignores any beyond `length`.
  virtual void Download(const std::string& path, const FileStat& file, uint64_t offset, uint64_t length,
                        const Receiver& receive) = 0;

  // Writes the `length` bytes of `source` at `offset`, as durably as the server can. With 0 it makes or empties the
  // file first. Otherwise `offset` is the file's size, or less by no more than the storage's `doubtful_tail`; and it
  // returns false, with the file as it was, if the server cannot write there.
  [[nodiscard]] virtual bool Upload(const std::string& path, uint64_t offset, InputStream& source, uint64_t length) = 0;

  // Makes an empty file. The caller has just seen that the name is free; throws kExists if the protocol can tell that
  // someone has taken it since.
  virtual void Create(const std::string& path) = 0;

  // The caller has just seen that `to` is free, as for Create. False if the server cannot rename between the two.
  [[nodiscard]] virtual bool Rename(const std::string& from, const std::string& to) = 0;

  // May throw kNotFound.
  virtual void Remove(const std::string& path) = 0;

  // Its parent exists. May throw kExists.
  virtual void MakeFolder(const std::string& folder) = 0;

  virtual void Touch(const std::string& /*path*/, WallTime /*modified*/) {}
};

}  // namespace millrace
