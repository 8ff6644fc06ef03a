#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/component.h"
#include "steps/key.h"

namespace millrace {

// Gathers items into a group for each key, and ends each group at the first limit that it reaches. The open groups are
// an ordered step's state: a commit saves what has joined them since the last.
class Gatherer {
 public:
  struct Limits {
    uint64_t count = UINT64_MAX;
    uint64_t bytes = 64 << 20;     // A group ends early rather than grow past this.
    std::optional<Duration> age;   // Since its first item.
    std::optional<Duration> idle;  // Since its last.
    uint64_t memory = 256 << 20;   // Of all open groups. Past it the oldest end early, and the log says so.
    StepState::Lifetime lifetime = StepState::Lifetime::kFile;
  };

  enum class Cause { kCount, kSize, kAge, kIdle, kAsked, kMemory, kEndOfFile };

  struct Group {
    std::string label;
    std::string items;  // One straight after another.
    uint64_t count = 0;
    Cause cause{};  // Once it has ended.
  };

  // `name` is for the log, and starts the keys of its saved entries.
  Gatherer(std::string name, Limits limits) : name_(std::move(name)), limits_(limits) {}

  const Group* Find(const Key& key) const;  // If it is open.

  // `label` is called if the item starts a group.
  void Add(const Key& key, std::string_view item, WallTime now, const std::function<std::string()>& label);
  void End(const Key& key);

  // Ends the groups whose time is up. Until due() there are none.
  void EndDue(WallTime now);
  WallTime due() const;

  std::vector<Group> TakeEnded() { return std::exchange(ended_, {}); }

  // As in Step. Restore passes over the entries of another name.
  void Finish(Ending ending);
  void Save(StepState& state);
  void Restore(StepState::Lifetime lifetime, std::string_view key, std::string_view value);

 private:
  struct Open {
    Group group;
    Key key{};
    uint64_t number = 0;
    WallTime first;
    WallTime last;
    StepState::Lifetime lifetime{};  // Of its saved entries, which may be from before `within` was changed.
    uint64_t saved_pieces = 0;
    size_t saved_bytes = 0;
    bool is_changed = false;
  };

  Open& Start(uint64_t number, const Key& key, std::string_view label, WallTime first);
  void Append(Open& open, std::string_view items, WallTime last);
  void End(Open& open, Cause cause);
  WallTime DeadlineOf(const Open& open) const;
  std::string EntryKey(uint64_t number, uint64_t piece) const;

  std::string name_;
  Limits limits_;
  std::map<uint64_t, Open> open_;  // By number, so the oldest comes first.
  std::unordered_map<Key, Open*, Key::Hash> by_key_;
  uint64_t next_number_ = 0;
  uint64_t memory_ = 0;
  WallTime due_ = WallTime::max();  // Never late, but early if that group has since grown or ended.
  bool warned_ = false;
  bool resumes_file_ = false;  // Some groups were saved with the file that is open.

  std::vector<Group> ended_;
  std::set<uint64_t> changed_;                                         // Since the last commit.
  std::vector<std::pair<StepState::Lifetime, std::string>> outdated_;  // Saved entries of groups that have ended.
};

// The option `within` of a step that gathers, and the plan of such a step without its `make`.
Option WithinOption();
StepState::Lifetime ReadWithin(const Settings& settings, const BuildContext& context);
StepPlan PlanGathering(StepState::Lifetime lifetime);

}  // namespace millrace
