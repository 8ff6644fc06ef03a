// Into the context, and out again.

#include <algorithm>

#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "expr/regex.h"

namespace millrace::gingester {
namespace {

// `key > name`, then for Merge a collection such as [] or {tree}, then ? if it may be missing.
struct Instruction {
  explicit Instruction(const std::string& text) {
    static const Regex form(
        R"(\s*([^>\s]+?)(?:\s*>\s*(.+?))?\s*(\[(?:array|linked)?\]|\{(?:hash|linked|tree)?\})?\s*(\?)?\s*)");
    Regex::Groups parts;
    if (!form.Matches(text, &parts)) {
      Refuse(Quoted(text) + " is not an instruction", "write it as in key, key > name or key > name[]?");
    }
    key = Key(parts[1]);
    name = parts[2];
    collection = parts[3];
    is_optional = !parts[4].empty();
  }

  Item NewCollection() const {
    using enum Dictionary::Order;
    return collection[0] == '[' ? Item::List() : Item::Set(Dictionary(collection == "{tree}" ? kSorted : kInsertion));
  }

  Key key;
  std::string name;
  std::string collection;
  bool is_optional;
};

std::vector<Instruction> Instructions(const Setup& s) {
  const std::vector<std::string> texts = s.Strings("instructions");
  if (texts.empty()) Refuse("it needs at least one instruction");
  return {texts.begin(), texts.end()};
}

Behaviour Fetch(Setup& s) {
  return [key = s.KeyOf("key"), is_optional = s.Flag("optional")](V v) {
    const Item found = is_optional ? key.Find(v.context) : key.Fetch(v.context);
    if (!found.is_null()) v.Emit(found);
  };
}

Behaviour FetchMap(Setup& s) {
  return [instructions = Instructions(s)](V v) {
    Stash entries;
    for (const Instruction& each : instructions) {
      const Item value = each.is_optional ? each.key.Find(v.context) : each.key.Fetch(v.context);
      if (!value.is_null()) {
        entries.emplace_back((each.name.empty() ? each.key.text() : each.name) + each.collection, value);
      }
    }
    v.Emit(MapOf(entries, Dictionary::Order::kInsertion));
  };
}

class Merge {
 public:
  explicit Merge(Setup& s)
      : instructions_(std::make_shared<std::vector<Instruction>>(Instructions(s))), is_met_(instructions_->size()) {}

  void operator()(V v) {
    for (size_t i = 0; i < is_met_.size(); ++i) {
      const Instruction& each = (*instructions_)[i];
      if (const Item value = v.finishing() ? Item() : each.key.Find(v.context); !value.is_null()) {
        is_met_[i] = true;
        Gather(each, v.context, value);
      } else if (v.finishing() && !is_met_[i]) {
        if (!each.is_optional) throw Thrown("IllegalStateException", "no input had a value for " + each.key.text());
        if (!each.collection.empty()) SlotOf(each, v.context);
      }
    }
    if (v.finishing()) v.Emit(MapOf(gathered_), gathered_);
  }

 private:
  Item& SlotOf(const Instruction& each, const Context& context) {
    const std::string name = each.name.empty() ? each.key.NameIn(context) : each.name;
    const auto found = std::ranges::find(gathered_, name, &Stash::value_type::first);
    if (found != gathered_.end()) return found->second;
    return gathered_.emplace_back(name, each.collection.empty() ? Item() : each.NewCollection()).second;
  }

  void Gather(const Instruction& each, const Context& context, const Item& value) {
    Item& slot = SlotOf(each, context);
    if (each.collection.starts_with('[')) {
      Expect(slot, kList, each.name).list().push_back(value);
    } else if (!each.collection.empty()) {
      Expect(slot, kSet, each.name).dictionary()[value];
    } else if (slot.is_null()) {
      slot = value;
    } else if (slot != value) {
      throw Thrown("IllegalStateException", "the inputs have different values for " + each.key.text(),
                   "gather them with key > name[]");
    }
  }

  std::shared_ptr<const std::vector<Instruction>> instructions_;
  std::vector<bool> is_met_;
  Stash gathered_;
};

}  // namespace

Family StashTransformers() {
  return {"Context",
          {
              {"Stash.Stash", kAny, kSame, "key=stash",
               [](Setup& s) -> Behaviour {
                 return [key = CheckStashKey(s.String("key"))](V v) { v.Emit(v.in, key, v.in); };
               },
               kOrdinal},
              {"Stash.StashString", kAny, kSame, "[stash=stash] template~",
               [](Setup& s) -> Behaviour {
                 return [key = CheckStashKey(s.String("stash")), text = s.Template("template")](V v) {
                   v.Emit(v.in, key, Item::Text(text(v)));
                 };
               },
               kOrdinal},
              {"Stash.Swap", kAny, kAny, "name=stash",
               [](Setup& s) -> Behaviour {
                 if (!s.KeyOf("name").is_plain()) Refuse("only a plain key can be swapped");
                 return [key = s.KeyOf("name")](V v) { v.Emit(key.Fetch(v.context), key.text(), v.in); };
               },
               kOrdinal},
              {"Stash.Fetch", kAny, kAny, "key=stash optional?", Fetch},
              {"Stash.FetchObject", kAny, kAny, "stash=stash",
               [](Setup& s) -> Behaviour { return [key = s.KeyOf("stash")](V v) { v.Emit(key.Fetch(v.context)); }; }},
              {"Stash.FetchAll", kAny, kAny, "key=stash",
               [](Setup& s) -> Behaviour {
                 return [key = s.KeyOf("key")](V v) {
                   for (const Item& found : key.FindAll(v.context)) v.Emit(found);
                 };
               }},
              {"Stash.FetchMap", kAny, kMap, "instructions...", FetchMap},
              {"OnFinishFetch", kAny, kAny, "key=stash optional?",
               [](Setup& s) -> Behaviour {
                 return [fetch = Fetch(s)](V v) {
                   if (v.finishing()) fetch(v);
                 };
               },
               kFinishes | kTakesRuns},
              {"Merge", kAny, kMap, "instructions...=^", [](Setup& s) -> Behaviour { return Merge(s); }, kFinishes},
          }};
}

}  // namespace millrace::gingester
