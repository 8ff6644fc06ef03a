#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "storage/storage.h"

namespace millrace::wso2 {

inline constexpr std::string_view kLockEnding = ".lock";

struct LockPolicy {
  std::optional<Duration> release_after;  // The age at which another node's lock is stale. Unset, never.
  bool same_node_only = false;
};

// The "<file>.lock" files that WSO2 nodes on one folder keep each other out with, "number:host:address:epoch ms".
// Our number comes from the flow's token, so a run knows the locks that a crash of its own flow left. Thread-safe.
class Locks {
 public:
  Locks(LockPolicy policy, std::string token);

  // Returns why the file cannot be had, if so.
  std::optional<std::string> Take(const Location& file);
  void Release(const Location& file);

  // Removes the file's lock if an earlier run left it.
  void Sweep(const Location& file);

  // Keeps the locks that are held from looking stale. Throws Fault::kChanged if another node has taken one.
  void Refresh();

 private:
  struct Held {
    Location file;
    Instant written;
  };

  std::string NumberFor(const Location& file) const;
  Location DraftOf(const Location& file) const;
  void Write(const Location& to, const Location& file) const;
  bool IsOurs(const Location& file, const std::string& content) const;

  // Why a lock of another node must be respected, or nothing.
  std::optional<std::string> Judge(const Location& lock, const std::string& content) const;

  const LockPolicy policy_;
  const std::string token_;
  std::mutex mutex_;
  std::map<std::string, Held> held_;  // By the file's path.
};

}  // namespace millrace::wso2
