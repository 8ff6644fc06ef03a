// A lock appears whole, by the renaming of a draft. It is refreshed in place, since it must never be missing, and a
// crash can then leave it empty; the draft stands beside it for that moment, to vouch for it.

#include "dialects/wso2/inbound/locks.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/checksum.h"
#include "base/error.h"
#include "base/java.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "storage/path.h"
#include "storage/transfer.h"

namespace millrace::wso2 {
namespace {

struct Host {
  std::string name;
  std::vector<std::string> addresses;  // IPv4, loopback last.

  bool Has(std::string_view address) const {
    return address.starts_with("127.") || std::ranges::find(addresses, address) != addresses.end();
  }
};

const Host& ThisHost() {
  static const Host host = [] {
    Host found{.name = HostName()};
    std::array<char, INET_ADDRSTRLEN> text{};
    ifaddrs* interfaces = nullptr;
    getifaddrs(&interfaces);
    for (const ifaddrs* each = interfaces; each != nullptr; each = each->ifa_next) {
      if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET) continue;
      const auto* address = reinterpret_cast<const sockaddr_in*>(each->ifa_addr);
      const std::string_view dotted = inet_ntop(AF_INET, &address->sin_addr, text.data(), text.size());
      if (!dotted.starts_with("127.")) found.addresses.emplace_back(dotted);
    }
    freeifaddrs(interfaces);
    found.addresses.emplace_back("127.0.0.1");
    return found;
  }();
  return host;
}

Location LockOf(const Location& file) { return {file.storage, fmt::format("{}{}", file.path, kLockEnding)}; }

// Nothing if there is no lock.
std::optional<std::string> ContentOf(const Location& lock) {
  constexpr size_t kLongest = 1024;
  try {
    return std::string(Trim(ReadRange(lock, 0, kLongest)));
  } catch (const Error& error) {
    if (error.fault() == Fault::kDenied) return "unreadable";  // Which must not hold up the other files.
    if (error.fault() != Fault::kNotFound) throw;
    return std::nullopt;
  }
}

}  // namespace

Locks::Locks(LockPolicy policy, std::string token) : policy_(policy), token_(std::move(token)) {}

std::string Locks::NumberFor(const Location& file) const {
  return std::to_string(static_cast<int64_t>(Checksum(NameOf(file.path), Checksum(token_))));
}

// WSO2 passes over a name with this ending, and we over one with this start.
Location Locks::DraftOf(const Location& file) const {
  return {file.storage, JoinPath(ParentOf(file.path), fmt::format(".millrace{}{}", NumberFor(file), kLockEnding))};
}

void Locks::Write(const Location& to, const Location& file) const {
  const std::unique_ptr<OutputStream> stream = to.storage->Continue(to.path, 0);
  stream->Write(fmt::format("{}:{}:{}:{}", NumberFor(file), ThisHost().name, ThisHost().addresses[0], EpochMillis()));
  stream->Sync();
  stream->Close();
}

bool Locks::IsOurs(const Location& file, const std::string& content) const {
  return content.empty() ? file.storage->Stat(DraftOf(file).path).has_value()
                         : Split(content, ':')[0] == NumberFor(file);
}

std::optional<std::string> Locks::Judge(const Location& lock, const std::string& content) const {
  const std::vector<std::string_view> fields = Split(content, ':');
  std::optional<int64_t> written = fields.size() >= 4 ? ParseInteger(fields[3]) : std::nullopt;
  const std::string holder =
      fmt::format("{} is held by {}", NameOf(lock.path), written ? Quoted(fields[1]) : "an unknown node");
  if (!policy_.release_after) return holder + "; delete it if that node is gone, or set AutoLockRelease";

  const bool is_here = fields.size() == 4 && fields[1] == ThisHost().name && ThisHost().Has(fields[2]);
  if (policy_.same_node_only && !is_here) return holder + ", and LockReleaseSameNode is set";
  Duration stale_after = *policy_.release_after;
  if (content.empty()) {
    // Its node is about to write it, or crashed before it could.
    written = EpochMillis(lock.storage->Stat(lock.path).value_or(FileStat{.modified = WallNow()}).modified);
    stale_after = std::max<Duration>(stale_after, std::chrono::minutes(1));
  }
  const bool is_stale = written && *written <= EpochMillis(WallNow() - stale_after);
  return is_stale ? std::nullopt : std::optional(holder);
}

std::optional<std::string> Locks::Take(const Location& file) {
  const Location lock = LockOf(file);
  Storage& storage = *file.storage;
  const std::lock_guard guard(mutex_);
  if (const std::optional<std::string> content = ContentOf(lock)) {
    if (!IsOurs(file, *content)) {
      if (std::optional<std::string> refusal = Judge(lock, *content)) return refusal;
      LogWarning("releasing the stale lock {}, which read {}", lock.Uri(), Quoted(*content));
    }
    storage.Remove(lock.path);
  }
  const Location draft = DraftOf(file);
  Write(draft, file);
  try {
    if (!storage.Rename(draft.path, lock.path)) {  // An object store can only copy.
      storage.PutWhole(storage, draft.path, lock.path, NumberFor(file));
      storage.Remove(draft.path);
    }
    // WSO2 looks for a lock and then writes its own, over any that came in between.
    if (Split(ContentOf(lock).value_or(""), ':')[0] == NumberFor(file)) {
      held_[file.path] = {file, Now()};
      return std::nullopt;
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::kExists) throw;
  }
  storage.Remove(draft.path);
  return fmt::format("another node has just taken {}", NameOf(lock.path));
}

void Locks::Release(const Location& file) {
  {
    const std::lock_guard guard(mutex_);
    held_.erase(file.path);
  }
  Sweep(file);
}

void Locks::Sweep(const Location& file) {
  const std::lock_guard guard(mutex_);
  if (held_.contains(file.path)) return;
  const std::optional<std::string> content = ContentOf(LockOf(file));
  if (content && IsOurs(file, *content)) file.storage->Remove(LockOf(file).path);
}

void Locks::Refresh() {
  constexpr Duration kLongestRest = std::chrono::seconds(10);
  const Duration rest = std::min(kLongestRest, policy_.release_after.value_or(Duration::max()) / 4);
  const std::lock_guard guard(mutex_);
  for (auto& [path, held] : held_) {
    if (Now() - held.written < rest) continue;
    const Location lock = LockOf(held.file);
    if (!IsOurs(held.file, ContentOf(lock).value_or(""))) {
      throw Error(Fault::kChanged, fmt::format("{} was taken or removed while its file was being read", lock.Uri()));
    }
    const Location draft = DraftOf(held.file);
    Write(draft, held.file);
    Write(lock, held.file);
    draft.storage->Remove(draft.path);
    held.written = Now();
  }
}

}  // namespace millrace::wso2
