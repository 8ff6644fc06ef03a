#include "dialects/camel/program.h"

#include <fmt/core.h>

#include <atomic>
#include <utility>

#include "base/checksum.h"
#include "base/error.h"
#include "dialects/camel/message/exception.h"

namespace millrace::camel {
namespace {

// The closest class wins, and of two that are as close, the first.
const Handler* ChooseHandler(const Exchange& failed) {
  const Handler* chosen = nullptr;
  int closest = INT32_MAX;
  for (const Handler& handler : failed.trip->program.handlers) {
    const int fit = Fit(handler, failed).value_or(INT32_MAX);
    if (fit < closest) chosen = &handler;
    closest = std::min(closest, fit);
  }
  return chosen;
}

void PrepareRedelivery(const RetryPolicy& policy, int64_t number, Exchange& exchange) {
  if (!exchange.trip->program.stop->Sleep(policy.DelayAfter(number))) {
    throw Error(Fault::kUnavailable, "stopped while a Camel route was waiting to try a step again");
  }
  exchange.headers.Set("CamelRedelivered", Object::Boolean(true));
  exchange.headers.Set("CamelRedeliveryCounter", Object::Integer(number));
  if (policy.retries > 0) exchange.headers.Set("CamelRedeliveryMaxCounter", Object::Integer(policy.retries));
  exchange.exception = {};
}

void Handle(const Handler& handler, Exchange& exchange) {
  const bool continues = handler.continued && handler.continued(exchange);
  const bool handles = handler.handled && handler.handled(exchange);
  const Object exception = exchange.exception;
  MarkCaught(exchange);
  if (handler.restores_body) exchange.body = exchange.trip->original.body;
  if (handler.restores_headers) exchange.headers = exchange.trip->original.headers;

  exchange.shielded = true;
  Run(handler.steps, exchange);
  exchange.shielded = false;
  if (!exchange.exception.is_null() || continues) return;
  if (handles) {
    exchange.stopped = true;
  } else {
    exchange.exception = exception;
  }
}

// Returns whether the step is to be tried again.
bool Recover(int64_t redelivery, Exchange& exchange) {
  const Handler* handler = ChooseHandler(exchange);
  if (handler == nullptr) return false;
  const bool again = handler->redelivery.retries < 0 || redelivery <= handler->redelivery.retries;
  again ? PrepareRedelivery(handler->redelivery, redelivery, exchange) : Handle(*handler, exchange);
  return again;
}

// Only the innermost step raises. Those around it find the exception in the exchange, so a handler runs once.
void Attempt(const Statement& step, Exchange& exchange) {
  for (int64_t redelivery = 1;; ++redelivery) {
    const Object raised = Catching([&] { step.action(exchange); });
    if (raised.is_null()) return;
    exchange.exception = RaisedAt(raised, step.place);
    if (exchange.shielded) return;
    bool again = false;
    const Object second = Catching([&] { again = Recover(redelivery, exchange); });
    if (!second.is_null()) exchange.exception = RaisedAt(second, "onException");
    if (!again) return;
  }
}

}  // namespace

void Merger::Add(Exchange part) {
  using enum Strategy::Kind;
  if (exception_.is_null()) exception_ = part.exception;
  if (strategy_.kind == kText) text_.append(kept_ ? strategy_.delimiter : "").append(part.body.ToText());
  if (strategy_.kind == kBodies && !part.body.is_null()) bodies_.push_back(part.body);
  if (strategy_.kind == kLatest || (strategy_.kind != kOriginal && !kept_)) kept_ = std::move(part);
}

void Merger::Into(Exchange& original) && {
  if (kept_) original = std::move(*kept_);
  if (kept_ && strategy_.kind == Strategy::Kind::kText) original.body = {Object::Type::kString, std::move(text_)};
  if (kept_ && strategy_.kind == Strategy::Kind::kBodies) original.body = Object::List(std::move(bodies_));
  original.exception = exception_;
}

void Run(const Steps& steps, Exchange& exchange) {
  for (const Statement& step : steps) {
    if (exchange.has_ended()) return;
    Attempt(step, exchange);
  }
}

Object Catching(const std::function<void()>& work) {
  try {
    work();
    return {};
  } catch (const Raised& raised) {
    return raised.exception;
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadRecord && error.fault() != Fault::kUsage) throw;
    return NewException("IllegalArgumentException", error.Describe());
  }
}

std::optional<int> Fit(const Handler& handler, const Exchange& failed) {
  std::optional<int> closest;
  for (Object exception = failed.exception; !exception.is_null(); exception = CauseOf(exception)) {
    for (const std::string_view name : handler.classes) {
      if (const auto distance = DistanceTo(name, exception)) closest = std::min(*distance, closest.value_or(*distance));
    }
  }
  return closest && (!handler.when || handler.when(failed)) ? closest : std::nullopt;
}

void MarkCaught(Exchange& exchange) { exchange.properties.Set(kCaughtProperty, std::exchange(exchange.exception, {})); }

std::string NewExchangeId() {
  static const uint64_t process = Checksum(RandomToken()) >> 4;
  static std::atomic<uint64_t> count = 0;
  return fmt::format("{:015X}-{:016X}", process, count++);
}

}  // namespace millrace::camel
