// Lists, sets and maps, and the transformers that remember what a scope has seen.

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "format/writer.h"

namespace millrace::gingester {
namespace {

using Order = Dictionary::Order;

Order OrderOf(Setup& s, std::string_view name) {
  return static_cast<Order>(s.Choice(name, {"hash", "linked", "tree"}));
}

// Emits a set or a map at finish, which `add` has filled from each input.
Behaviour Collecting(Type type, Order order, std::function<void(Dictionary&, V)> add) {
  return [type, add = std::move(add), all = Dictionary(order)](V v) mutable {
    if (!v.finishing()) return add(all, v);
    const auto make = type == kSet ? Item::Set : Item::Map;
    v.Emit(make(std::exchange(all, Dictionary())));
  };
}

Behaviour MapCollect(Setup& s) {
  return Collecting(
      kMap, OrderOf(s, "mapType"), [key = s.KeyOf("value"), checks = s.Flag("throwOnCollision")](Dictionary& map, V v) {
        const Item value = key.Fetch(v.context);
        const Item before = std::exchange(map[v.in], value);
        if (checks && !before.is_null() && before != v.in) {
          throw Thrown("IllegalStateException", fmt::format("the key {} is repeated", Quoted(Display(v.in))),
                       "add !throwOnCollision to keep the last value");
        }
      });
}

template <Type kOf>
Behaviour MapCollectMany(Setup& s) {
  OrderOf(s, "mapType");
  return Collecting(kMap, Order::kAny, [key = s.KeyOf("value")](Dictionary& map, V v) {
    const Item value = key.Fetch(v.context);
    Item& values = map[v.in];
    if (values.is_null()) values = kOf == kList ? Item::List() : Item::Set(Dictionary(Order::kAny));
    if (kOf == kList) return values.list().push_back(value);
    values.dictionary()[value];
  });
}

// Workers can share a stashed map, which MapRemove changes.
std::mutex& StashedMaps() {
  static std::mutex mutex;
  return mutex;
}

Behaviour MapGet(Setup& s) {
  return [key = s.KeyOf("map"), is_optional = s.Flag("optional")](V v) {
    const Item map = key.Fetch(v.context, kMap);
    std::unique_lock lock(StashedMaps());
    const Item* found = map.dictionary().Find(v.in);
    const Item value = found != nullptr ? *found : Item();
    lock.unlock();
    if (!value.is_null()) return v.Emit(value);
    if (!is_optional) {
      throw Thrown("NoSuchElementException",
                   fmt::format("the map has no {} key {}", TypeName(v.in.type()), Quoted(Display(v.in))));
    }
  };
}

Behaviour MapRemove(Setup& s) {
  return [key = s.KeyOf("map"), must_exist = s.Flag("throwOnEmptyRemove")](V v) {
    const Item map = key.Fetch(v.context, kMap);
    std::unique_lock lock(StashedMaps());
    const Item value = map.dictionary().Remove(v.in);
    lock.unlock();
    if (value.is_null() && must_exist) {
      throw Thrown("NoSuchElementException", "the map has no key " + Quoted(Display(v.in)));
    }
    v.Emit(value);
  };
}

Behaviour ListGet(Setup& s) {
  return [index = s.Integer("index")](V v) {
    const int64_t size = std::ssize(v.in.list());
    if (index >= size || index < -size) {
      throw Thrown("IndexOutOfBoundsException", fmt::format("a list of {} has no index {}", size, index));
    }
    v.Emit(v.in.list()[index < 0 ? size + index : index], "description", Item::Int(index));
  };
}

Behaviour SetDiff(Setup& s) {
  return [order = OrderOf(s, "type"), previous = Item::Set(Dictionary())](V v) mutable {
    const auto minus = [&](const Item& all, const Item& some) {
      Dictionary rest(order);
      for (const auto& [member, none] : all.dictionary().Entries()) {
        if (some.dictionary().Find(member) == nullptr) rest[member];
      }
      return Item::Set(std::move(rest));
    };
    const Item before = std::exchange(previous, v.in);
    v.Emit(v.in, {{"added", minus(v.in, before)}, {"removed", minus(before, v.in)}});
  };
}

class OuterJoin {
 public:
  explicit OuterJoin(Setup& s) : listed_(s.Strings("names")) {}

  void operator()(V v) {
    static const Key row("^");
    static const Key side("joinAs");
    if (v.finishing()) {
      for (const auto& [key, sides] : rows_.Entries()) Combine(sides.dictionary(), {}, v);
      return;
    }
    const Item value = row.Fetch(v.context);
    const Item name = Item::Text(Display(side.Fetch(v.context)));
    if (std::ranges::count(sides_, name) == 0) sides_.push_back(name);
    Item& sides = rows_[v.in];
    if (sides.is_null()) sides = Item::Map(Dictionary());
    Item& rows = sides.dictionary()[name];
    if (rows.is_null()) rows = Item::List();
    rows.list().push_back(value);
  }

 private:
  void Combine(Dictionary& sides, Stash chosen, V v) const {
    if (chosen.size() == sides_.size()) return v.Emit(MapOf(chosen));
    const Item& name = sides_[chosen.size()];
    const Item rows = sides[name];
    const bool as_list = std::ranges::count(listed_, name.text()) > 0;
    chosen.emplace_back(name.text(), rows);
    if (as_list || rows.is_null()) return Combine(sides, chosen, v);
    for (const Item& row : rows.list()) {
      chosen.back().second = row;
      Combine(sides, chosen, v);
    }
  }

  std::vector<std::string> listed_;
  std::vector<Item> sides_;
  Dictionary rows_;  // By key, then by side.
};

}  // namespace

Family CollectionTransformers() {
  return {"Collections",
          {
              {"ListCollect", kAny, kList, "type=array",
               [](Setup& s) -> Behaviour {
                 s.Choice("type", {"array", "linked"});
                 return [items = std::vector<Item>()](V v) mutable {
                   if (!v.finishing()) return items.push_back(v.in);
                   v.Emit(Item::List(std::move(items)));
                 };
               },
               kFinishes},
              {"SetCollect", kAny, kSet, "type=hash",
               [](Setup& s) { return Collecting(kSet, OrderOf(s, "type"), [](Dictionary& set, V v) { set[v.in]; }); },
               kFinishes},
              {"MapCollect", kAny, kMap, "value=^ mapType=hash throwOnCollision!=true", MapCollect, kFinishes},
              {"MapCollectLists", kAny, kMap, "value=^ mapType=hash", MapCollectMany<kList>, kFinishes},
              {"MapCollectSets", kAny, kMap, "value=^ mapType=hash", MapCollectMany<kSet>, kFinishes},
              {"MapCollectCounts", kAny, kMap, "",
               [](Setup&) {
                 return Collecting(kMap, Order::kAny, [](Dictionary& map, V v) {
                   Item& count = map[v.in];
                   count = Item::Long(count.integer() + 1);
                 });
               },
               kFinishes},
              {"Primitive.CountCollect", kAny, kLong, "",
               [](Setup&) -> Behaviour {
                 return [count = int64_t{0}](V v) mutable {
                   if (v.finishing()) return v.Emit(Item::Long(count));
                   count += v.run != nullptr ? std::ssize(v.run->ends) : 1;
                 };
               },
               kFinishes | kTakesRuns},
              {"FinishGate", kAny, kSame, "",
               [](Setup&) -> Behaviour {
                 return [held = std::vector<Item>()](V v) mutable {
                   if (!v.finishing()) return held.push_back(v.in);
                   for (const Item& item : held) v.Emit(item);
                 };
               },
               kFinishes},
              {"ListStream", kList, kAny, "",
               [](V v) {
                 for (int64_t i = 0; i < std::ssize(v.in.list()); ++i) {
                   v.Emit(v.in.list()[i], "description", Item::Int(i));
                 }
               }},
              {"SetStream", kSet, kAny, "",
               [](V v) {
                 int64_t index = 0;
                 for (const auto& [member, none] : v.in.dictionary().Entries()) {
                   v.Emit(member, "description", Item::Int(index++));
                 }
               }},
              {"MapStream", kMap, kAny, "",
               [](V v) {
                 for (const auto& [key, value] : v.in.dictionary().Entries()) v.Emit(value, "description", key);
               }},
              {"ListGet", kList, kAny, "index=0", ListGet},
              {"MapGet", kAny, kAny, "map=^ optional?", MapGet},
              {"MapRemove", kAny, kAny, "map=^ throwOnEmptyRemove=false", MapRemove},
              {"SetDiff", kSet, kSet, "type=hash", SetDiff, kSynced},
              {"Join.OuterJoin", kAny, kMap, "names...", [](Setup& s) -> Behaviour { return OuterJoin(s); }, kFinishes},
              {"Object.Distinct", kAny, kSame, "",
               [](Setup&) -> Behaviour {
                 return [seen = Dictionary()](V v) mutable {
                   if (std::exchange(seen[v.in], Item::Boolean(true)).is_null()) v.Emit(v.in);
                 };
               },
               kSynced},
              {"Util.Latch", kAny, kSame, "",
               [](Setup&) -> Behaviour {
                 return [last = std::optional<Item>()](V v) mutable {
                   if (std::exchange(last, v.in) != v.in) v.Emit(v.in);
                 };
               },
               kSynced},
              {"Util.Count", kAny, kSame, "",
               [](Setup&) -> Behaviour {
                 return [count = int64_t{0}](V v) mutable { v.Emit(v.in, "count", Item::Long(count++)); };
               },
               kSynced},
              {"Util.Pair", kAny, kMap, "",
               [](Setup&) -> Behaviour {
                 return [last = std::optional<Item>()](V v) mutable {
                   const std::optional<Item> before = std::exchange(last, v.in);
                   if (!before) return;
                   const Stash pair{{"a", *before}, {"b", v.in}};
                   v.out.Emit(v.scope, MapOf(pair), pair);
                 };
               },
               kSynced},
          }};
}

}  // namespace millrace::gingester
