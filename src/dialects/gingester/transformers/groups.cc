// The transformers that open scopes of their own, each for many items.

#include "base/text.h"
#include "base/units.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/transformers/time.h"

namespace millrace::gingester {
namespace {

// One group after another.
struct Succession {
  void Close(V v) {
    if (group) v.out.CloseGroup(std::exchange(group, nullptr));
  }

  void Start(V v, Stash stash) {
    Close(v);
    group = v.out.OpenGroup(v.scope, std::move(stash));
  }

  Context group;
};

class ByValue {
 public:
  explicit ByValue(Setup& s)
      : key_(CheckStashKey(s.String("stash"))),
        most_entries_(s.Integer("maxEntries")),
        most_groups_(s.Integer("maxGroups")) {
    if (most_groups_ == 0) Refuse("maxGroups cannot be 0");
  }

  void operator()(V v) {
    if (v.finishing()) {
      while (open_.size() > 0) Close(Item(open_.oldest().first), v);
      return;
    }
    // A tree can be changed downstream, and would then not be found again.
    const Item key = v.in.type() == kJson ? Item::Json(v.in.tree().Copy()) : v.in;
    const Item* known = open_.Find(key);
    if (known == nullptr && std::ssize(open_) == most_groups_) Close(Item(open_.oldest().first), v);
    const Item found =
        known != nullptr ? *known : Item::Of(kThing, std::make_shared<Group>(v.out.OpenGroup(v.scope, {{key_, v.in}})));
    if (most_groups_ > 0) open_.Remove(key);  // So that they stay in order of use.
    open_[key] = found;
    auto& group = static_cast<Group&>(found.thing());
    v.out.EmitInGroup(group.scope, v.context, v.in);
    if (++group.entries == most_entries_) Close(key, v);
  }

 private:
  struct Group final : circuit::Thing {
    explicit Group(Context opened) : scope(std::move(opened)) {}
    std::string Show() const override { return "group"; }

    Context scope;
    int64_t entries = 0;
  };

  void Close(const Item& key, V v) {
    if (const Item group = open_.Remove(key); !group.is_null()) {
      v.out.CloseGroup(static_cast<Group&>(group.thing()).scope);
    }
  }

  std::string key_;
  int64_t most_entries_;
  int64_t most_groups_;
  Dictionary open_;
};

Behaviour ByCountLimit(Setup& s) {
  return [limit = s.Integer("limit", 1), groups = Succession(), count = int64_t{0}](V v) mutable {
    if (v.finishing()) return groups.Close(v);
    if (count % limit == 0) groups.Start(v, {{"limitGroup", Item::Long(count / limit + (limit == 1 ? 1 : 0))}});
    v.out.EmitInGroup(groups.group, v.context, v.in, {{"count", Item::Long(count++)}});
  };
}

Behaviour ByCountModulo(Setup& s) {
  if (s.Integer("divisor", 1) > 1'000'000) Refuse("the divisor can be a million at most");
  return [divisor = s.Integer("divisor"), groups = std::vector<Context>(), count = int64_t{0}](V v) mutable {
    if (v.opening()) {
      for (int64_t rest = 0; rest < divisor; ++rest) {
        groups.push_back(v.out.OpenGroup(v.scope, {{"countModulo", Item::Int(rest)}}));
      }
    } else if (v.finishing()) {
      for (const Context& group : groups) v.out.CloseGroup(group);
    } else {
      const int64_t number = count++;
      v.out.EmitInGroup(groups[number % divisor], v.context, v.in, {{"count", Item::Long(number)}});
    }
  };
}

Behaviour ByBytesLimit(Setup& s) {
  const std::optional<uint64_t> limit = ParseSize(s.String("limit"));
  if (!limit) Refuse(Quoted(s.String("limit")) + " is not a size", "write it as in 512B, 1.5KB or 4MiB");
  return [limit = *limit, groups = Succession(), chunk = int64_t{0}, sum = uint64_t{0}](V v) mutable {
    if (v.finishing()) return groups.Close(v);
    sum += v.in.text().size();
    if (!groups.group || sum > limit) {
      sum = v.in.text().size();
      groups.Start(v, {{"chunk", Item::Long(chunk++)}});
    }
    v.out.EmitInGroup(groups.group, v.context, v.in);
  };
}

class ByTime {
 public:
  explicit ByTime(Setup& s)
      : interval_(ParseIsoDuration(s.String("interval"))), zone_(s.Has("zone") ? s.String("zone") : "") {
    is_fixed_ = s.Flag("fixedRate");
    yields_empty_ = s.Flag("yieldEmpty");
    awaits_silence_ = s.Flag("inactivity");
    for (const std::string& word : s.Strings("words")) {
      if (word == "fixedRate") {
        is_fixed_ = true;
      } else if (word == "yieldEmpty") {
        yields_empty_ = true;
      } else if (word == "inactivity") {
        awaits_silence_ = true;
      } else {
        zone_ = Zone(word);
      }
    }
    if (interval_ <= Duration::zero()) Refuse("the interval must be longer than 0");
    if (yields_empty_ && !is_fixed_) Refuse("yieldEmpty needs fixedRate");
    if (awaits_silence_ && is_fixed_) Refuse("inactivity and fixedRate exclude each other");
  }

  void operator()(V v) {
    if (v.finishing()) return groups_.Close(v);
    if (v.event == Visit::Event::kItem) return Take(v);
    if (v.opening()) due_ = Now();
    if (Now() < due_) return v.out.WakeAt(due_, v.scope);  // An item has put it off.
    groups_.Close(v);
    if (is_fixed_) v.out.WakeAt(due_ += interval_, v.scope);
    if (yields_empty_) Start(v);
  }

 private:
  void Start(V v) { groups_.Start(v, {{"interval", Item::Long(number_++)}, {"intervalStart", zone_.At(WallNow())}}); }

  void Take(V v) {
    const bool is_first = !groups_.group;
    if (is_first) Start(v);
    if (awaits_silence_ || (is_first && !is_fixed_)) due_ = Now() + interval_;
    if (is_first && !is_fixed_) v.out.WakeAt(due_, v.scope);
    v.out.EmitInGroup(groups_.group, v.context, v.in);
  }

  Duration interval_;
  Zone zone_;
  bool is_fixed_;
  bool yields_empty_;
  bool awaits_silence_;
  Succession groups_;
  Instant due_;
  int64_t number_ = 0;
};

}  // namespace

Family GroupTransformers() {
  return {"Groups",
          {
              {"GroupByEquals", kAny, kSame, "[stash=groupKey] [maxEntries=-1] ; maxGroups=-1",
               [](Setup& s) -> Behaviour { return ByValue(s); }, kFinishes},
              {"GroupByCountLimit", kAny, kSame, "limit#", ByCountLimit, kFinishes},
              {"GroupByCountModulo", kAny, kSame, "divisor#", ByCountModulo, kOpens | kFinishes},
              {"GroupByBytesLimit", kBytes, kSame, "limit*", ByBytesLimit, kFinishes},
              {"GroupByTimeInterval", kAny, kSame, "interval words... ; fixedRate yieldEmpty inactivity zone",
               [](Setup& s) -> Behaviour { return ByTime(s); }, kOpens | kFinishes},
          }};
}

}  // namespace millrace::gingester
