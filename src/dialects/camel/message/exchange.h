#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "dialects/camel/message/object.h"

namespace millrace::camel {

// Named values, in the order in which they were first set. A name keeps its first spelling.
class Bag {
 public:
  struct Entry {
    std::string name;
    Object value;
  };

  explicit Bag(bool ignores_case) : ignores_case_(ignores_case) {}

  const Object* Find(std::string_view name) const {
    const auto found = std::ranges::find_if(entries, [&](const Entry& entry) { return Has(entry, name); });
    return found == entries.end() ? nullptr : &found->value;
  }

  Object Get(std::string_view name) const {
    const Object* found = Find(name);
    return found == nullptr ? Object() : *found;
  }

  void Set(std::string_view name, Object value) {
    const auto found = std::ranges::find_if(entries, [&](const Entry& entry) { return Has(entry, name); });
    (found == entries.end() ? entries.emplace_back(Entry{std::string(name)}) : *found).value = std::move(value);
  }

  void Remove(std::string_view name) {
    std::erase_if(entries, [&](const Entry& entry) { return Has(entry, name); });
  }

  std::vector<Entry> entries;

 private:
  bool Has(const Entry& entry, std::string_view name) const {
    return ignores_case_ ? EqualsIgnoringCase(entry.name, name) : entry.name == name;
  }

  bool ignores_case_;
};

struct Trip;

// A message on its way through a route. A split or a multicast works on copies of it.
struct Exchange {
  Object body;
  Bag headers{true};
  Bag properties{false};
  Bag variables{false};

  Object exception;       // That nothing has dealt with.
  bool stopped = false;   // By `stop`, or by a handler that took its exception.
  bool shielded = false;  // From onException: it is inside a doTry or a handler.
  Trip* trip = nullptr;   // What it shares with its copies.

  bool has_ended() const { return stopped || !exception.is_null(); }
};

inline constexpr std::string_view kCaughtProperty = "CamelExceptionCaught";
inline constexpr std::string_view kDeliveryHeader = "outEndpoint";  // The relationship.

// These three are thread-safe, and raise exceptions.
using Formula = std::function<Object(const Exchange&)>;
using Action = std::function<void(Exchange&)>;
using Predicate = std::function<bool(const Exchange&)>;

inline Formula Constant(Object value) {
  return [value = std::move(value)](const Exchange& /*exchange*/) { return value; };
}

}  // namespace millrace::camel
