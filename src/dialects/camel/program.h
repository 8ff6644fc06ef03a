#pragma once

// A route as it is once compiled, and how an exchange goes through its steps.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/retry.h"
#include "base/stop.h"
#include "dialects/camel/message/exchange.h"

namespace millrace::camel {

struct Statement {
  Action action;
  std::string place;  // For stack traces: "setBody(route.yaml:12)".
};
using Steps = std::vector<Statement>;

// An onException or a doCatch.
struct Handler {
  std::vector<std::string_view> classes;
  Predicate when;  // Each of the three may be unset.
  Predicate handled;
  Predicate continued;
  RetryPolicy redelivery{.retries = 0};  // Below zero is no limit.
  bool restores_body = false;
  bool restores_headers = false;
  Steps steps;
};

// How one exchange is made of several.
struct Strategy {
  enum class Kind { kOriginal, kLatest, kText, kBodies };

  Kind kind = Kind::kOriginal;
  std::string delimiter;
};

// Applies a strategy to one part after another, and keeps only what it needs of them.
class Merger {
 public:
  explicit Merger(const Strategy& strategy) : strategy_(strategy) {}

  void Add(Exchange part);

  // Replaces the original, unless the strategy keeps it or there were no parts. The first exception of a part stands.
  void Into(Exchange& original) &&;

 private:
  const Strategy& strategy_;
  std::optional<Exchange> kept_;
  std::string text_;
  std::vector<Object> bodies_;
  Object exception_;
};

// An aggregate. The engine step that runs the route keeps its open groups.
struct Aggregation {
  Strategy strategy;
  std::optional<uint64_t> size;
  std::optional<Duration> timeout;
  std::optional<Duration> interval;
  Predicate completes;    // May be unset.
  bool is_eager = false;  // The predicate sees the newest message, and not the group.
  Steps steps;
};

struct RouteOptions {
  bool ignore_input_body = false;
  bool ignore_output_body = false;
  uint64_t max_record = 64 << 20;  // The most that a body may be decompressed to.
};

struct Program {
  RouteOptions options;
  const Stop* stop = nullptr;
  std::string id;
  std::set<std::string, std::less<>> relationships;
  Steps steps;
  std::vector<Handler> handlers;
  std::vector<Aggregation> aggregations;
};

// A message that an aggregate has taken.
struct Gathered {
  size_t aggregation;
  std::string key;
  Exchange exchange;
};

// One FlowFile's way through the route.
struct Trip {
  const Program& program;
  Exchange original;
  std::string id;
  WallTime started;

  std::optional<Object> delivered;  // The body of the first delivery.
  std::vector<Gathered> gathered;
  int reentries = 0;  // How deep it is in calls of direct:in.
};

// Runs steps until the exchange has ended. An exception that no handler takes is left in the exchange.
void Run(const Steps& steps, Exchange& exchange);

// Returns the exception that `work` raises, or null. A bad record of a lower layer counts as one.
Object Catching(const std::function<void()>& work);

// How closely the handler's classes fit the exception or one of its causes; 0 is exactly. Nothing if it does not apply.
std::optional<int> Fit(const Handler& handler, const Exchange& failed);

// The exception is now only a property, for ${exception}.
void MarkCaught(Exchange& exchange);

std::string NewExchangeId();  // In Camel's style.

}  // namespace millrace::camel
