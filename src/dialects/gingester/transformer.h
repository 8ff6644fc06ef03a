#pragma once

// What a table of transformers is written with.

#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/gingester/key.h"
#include "dialects/gingester/values.h"

namespace millrace::gingester {

class Setup;
using V = const Visit&;

// A parameter that is a template. Cheap to copy, and thread-safe.
class Text {
 public:
  // From a string, or from {template, is, kwargs, invariant}. Throws Fault::kUsage.
  explicit Text(const JsonTree& parameter);

  const std::string* constant() const;
  std::string operator()(const Context& context, const Item& in) const;
  std::string operator()(V visit) const { return (*this)(visit.context, visit.in); }

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

// What `make` turns a rendered template into. A constant one is made at start-up, so that its mistakes show then.
template <typename T, typename Make>
std::function<T(V visit)> Prepared(const Text& text, Make make) {
  if (text.constant() != nullptr) return [made = T(make(*text.constant()))](V) { return made; };
  return [text, make](V visit) { return make(text(visit)); };
}

enum Trait : unsigned {
  kSynced = 1,  // It has a copy of its behaviour for each scope.
  kOpens = 2 | kSynced,
  kFinishes = 4 | kSynced,
  kInline = 8,  // What it emits is valid only during the emit.
  kOrdinal = 16,
  kPassesRuns = 32,
  kTakesRuns = 64,
  kPrints = 128,  // With kTakesRuns: only at the end of a line of nodes.
  kCaches = 256,
  kEndless = 512,
};

// A mapping of one item to one, a behaviour, or what makes a behaviour from the parameters.
struct Action {
  template <typename Function>
  Action(Function function) {
    if constexpr (std::invocable<Function, Setup&>) {
      make = function;
    } else if constexpr (std::invocable<Function, const Item&>) {
      map = function;
    } else {
      behave = function;
    }
  }

  Item (*map)(const Item& in) = nullptr;
  void (*behave)(V visit) = nullptr;
  Behaviour (*make)(Setup& setup) = nullptr;
};

struct Transformer {
  std::string_view full_name;  // "Join", or with the family that may be written before it, "InputStream.Join".
  Type in;
  Type out;

  // Words with spaces between. Those before a lone ";" can also be given in that order without their names.
  //
  //   name=default   a default is lenient JSON, or else a string
  //   [name]         left out first when there are too few values, or when the value is of another type
  //   name~          a template          name#   a number          name{}   an object          name*   any value
  //   name...        a list, which takes the remaining values
  //   name!          a flag that `name!` sets and `!name` clears, anywhere
  //   name?          a flag that `name` sets and `!name` clears, after the values
  std::string_view parameters;

  Action action;
  unsigned traits = 0;

  std::string_view name() const { return full_name.substr(full_name.find('.') + 1); }
};

struct Family {
  std::string_view title;
  std::vector<Transformer> transformers;
};

// What a command line runs as. In a step, a failure that nothing handles rejects the record; otherwise it is logged.
enum class Host { kProgram, kStep };

// The parameters of one node, and what its transformer may change about it. Everything throws Fault::kUsage.
class Setup {
 public:
  Setup(const Transformer& transformer, std::vector<Json> values, const Stop& run_stop);

  // Each gives the default of a parameter that was left out, and refuses if there is none.
  Json Find(std::string_view name) const;  // But this gives null.
  const JsonTree& Get(std::string_view name) const;
  std::string String(std::string_view name) const;
  int64_t Integer(std::string_view name, int64_t least = INT64_MIN) const;
  bool Flag(std::string_view name) const;
  std::vector<Json> List(std::string_view name) const;  // A lone value is a list of one, and none is empty.
  std::vector<std::string> Strings(std::string_view name) const;
  size_t Choice(std::string_view name, std::initializer_list<std::string_view> choices) const;  // In any case.
  Text Template(std::string_view name) const { return Text(Get(name)); }
  Key KeyOf(std::string_view name) const { return Key(String(name)); }
  std::string Charset() const;  // Empty for UTF-8.

  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  void NotSupported(std::initializer_list<std::string_view> names) const;  // Refuses any that is set.

  // Makes a node one of this one's links, and returns its number among them.
  size_t Route(const std::string& id);

  const Stop& stop;
  Type in;
  Type out;
  unsigned traits;
  const bool is_by_name;      // It was given one object, of names.
  const bool is_lone_object;  // It was given one object, as a value.
  std::vector<std::string> routes;
  std::optional<size_t> workers;  // Unless the command line says.
  size_t cache = 0;
  Host host = Host::kProgram;

 private:
  Json values_;
};

// "PT1M30S" or "P1D". Throws Fault::kUsage.
Duration ParseIsoDuration(std::string_view text);

}  // namespace millrace::gingester
