#include "web/lookout.h"

#include <algorithm>

#include "base/log.h"
#include "base/units.h"

namespace millrace::web {
namespace {

// The bytes of a listed file that the flow has yet to read, unless it has dealt with the file.
std::optional<uint64_t> Unread(const Sighting& file, StateStore* store) {
  const std::optional<LedgerEntry> last = store != nullptr ? store->Latest(file.name) : std::nullopt;
  if (!last || last->whereabouts == Whereabouts::kGone) return file.stat.size;
  // Times are left out, since a listing can have coarser ones than the ledger.
  const bool is_same = last->stat.size == file.stat.size && last->stat.version == file.stat.version;
  if (last->status != FileStatus::kRunning && is_same) return std::nullopt;
  return file.stat.size - (last->position.offset <= file.stat.size ? last->position.offset : 0);
}

WallTime LastBefore(const Expectation& expectation, WallTime time) {
  Duration span = std::chrono::seconds(1);
  while (expectation.next_after(time - span) >= time) span *= 2;
  WallTime last = expectation.next_after(time - span);
  for (WallTime next; (next = expectation.next_after(last)) < time;) last = next;
  return last;
}

bool HasCome(const Expectation& expectation, WallTime since, StateStore& store) {
  bool has_come = false;
  store.Search(
      [&](std::string_view name, FileStatus status) {
        return status != FileStatus::kSkipped && expectation.matches(std::string(name));
      },
      INT64_MAX,
      [&](const LedgerEntry& file) {
        has_come = std::max(file.started, file.finished) >= since;
        return false;
      });
  return has_come;
}

}  // namespace

void Lookout::LookAtBacklog(StateStore* store, Outlook& outlook) {
  const WallTime now = WallNow();
  std::unordered_map<std::string, WallTime> since;
  uint64_t bytes = 0;
  for (const Sighting& file : flow_.source.make()->Scan()) {
    const std::optional<uint64_t> unread = file.state == Sighting::State::kIgnored ? std::nullopt : Unread(file, store);
    if (!unread) continue;
    bytes += *unread;
    // Copying tools set old times, but it was not here at the last look. A followed file waits since its last write.
    const auto known = since_.find(file.name);
    const bool is_known = known != since_.end() && !flow_.source.follow;
    since[file.name] = is_known ? known->second : std::min(now, std::max(file.stat.modified, looked_));
  }
  since_ = std::move(since);
  looked_ = now;
  outlook.waiting_files = since_.size();
  outlook.waiting_bytes = bytes;
  outlook.waiting_since.reset();
  for (const auto& [name, time] : since_) outlook.waiting_since = std::min(time, outlook.waiting_since.value_or(time));
}

void Lookout::LookForExpected(StateStore* store, Outlook& outlook) const {
  outlook.expected.resize(flow_.expected.size());
  for (size_t i = 0; i < flow_.expected.size(); ++i) {
    const Expectation& expectation = flow_.expected[i];
    const WallTime due = LastBefore(expectation, WallNow());
    const WallTime since = expectation.within ? due - *expectation.within : LastBefore(expectation, due);
    const bool has_come =
        (store != nullptr && HasCome(expectation, since, *store)) ||
        std::ranges::any_of(since_, [&](const auto& file) { return expectation.matches(file.first); });
    const std::optional<WallTime> missed = has_come ? std::nullopt : std::optional(due);
    if (missed && missed != outlook.expected[i].missed) {
      LogError("{} expected a file {}, and none has come in the last {}", flow_.name, expectation.name,
               FormatDuration(WallNow() - since));
    } else if (!missed && outlook.expected[i].missed) {
      LogInfo("{} now has the file {} that was overdue", flow_.name, expectation.name);
    }
    outlook.expected[i] = {expectation.name, missed};
  }
}

}  // namespace millrace::web
