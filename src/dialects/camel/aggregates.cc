#include "dialects/camel/aggregates.h"

#include <fmt/core.h>

#include "base/error.h"

namespace millrace::camel {
namespace {

constexpr Bag Exchange::* kBags[] = {&Exchange::headers, &Exchange::properties, &Exchange::variables};

std::string PackExchange(const Exchange& exchange) {
  Packer out;
  exchange.body.PackInto(out);
  for (const auto bag : kBags) {
    out.Number((exchange.*bag).entries.size());
    for (const auto& [name, value] : (exchange.*bag).entries) value.PackInto(out.Bytes(name));
  }
  return std::move(out.packed);
}

Exchange UnpackExchange(Unpacker& in) {
  Exchange exchange{.body = Object::Unpack(in)};
  for (const auto bag : kBags) {
    for (uint64_t left = in.Number(); left > 0; --left) {
      (exchange.*bag).entries.push_back({std::string(in.Bytes()), Object::Unpack(in)});
    }
  }
  return exchange;
}

std::string_view CompletedBy(Gatherer::Cause cause) {
  using enum Gatherer::Cause;
  return cause == kCount   ? "size"
         : cause == kAsked ? "predicate"
         : cause == kIdle  ? "timeout"
         : cause == kAge   ? "interval"
                           : "force";
}

// Calls `run(aggregate, results)` for each, until a round adds no result. The steps of an aggregate can feed those
// inside it, which come before it in the program, and through direct:in or a handler any other.
template <typename Run>
std::vector<Result> UntilSettled(size_t aggregates, Run run) {
  constexpr int kMostRounds = 100;
  std::vector<Result> results;
  for (int round = 0; round < kMostRounds; ++round) {
    const size_t before = results.size();
    for (size_t i = aggregates; i-- > 0;) run(i, results);
    if (results.size() == before) return results;
  }
  throw Error(Fault::kUsage, fmt::format("the route's aggregates still feed one another after {} rounds", kMostRounds),
              "keep a group from coming back to its aggregate through direct:in or onException");
}

}  // namespace

Aggregates::Aggregates(const Program& program, StepState::Lifetime lifetime) : program_(program) {
  for (const Aggregation& aggregation : program.aggregations) {
    const Gatherer::Limits limits{.count = aggregation.size.value_or(UINT64_MAX),
                                  .bytes = UINT64_MAX,
                                  .age = aggregation.interval,
                                  .idle = aggregation.timeout,
                                  .lifetime = lifetime};
    gatherers_.emplace_back(fmt::format("aggregate#{}", gatherers_.size() + 1), limits);
  }
}

void Aggregates::EndDue() {
  for (Gatherer& gatherer : gatherers_) gatherer.EndDue(WallNow());
}

void Aggregates::Take(const std::vector<Gathered>& messages) {
  for (const Gathered& message : messages) {
    const Aggregation& aggregation = program_.aggregations[message.aggregation];
    Gatherer& gatherer = gatherers_[message.aggregation];
    Arena arena;
    const Cell text = Cell::Copy(Kind::kText, "=" + message.key, arena);  // Which no number or blank can equal.
    const Key key = KeyOf({&text, 1});
    gatherer.Add(key, PackExchange(message.exchange), WallNow(), [&] { return message.key; });
    const Gatherer::Group* open = aggregation.completes ? gatherer.Find(key) : nullptr;
    if (open != nullptr &&
        Completes(program_, aggregation, aggregation.is_eager ? message.exchange : Merge(message.aggregation, *open))) {
      gatherer.End(key);
    }
  }
}

std::vector<Result> Aggregates::RunComplete() {
  return UntilSettled(gatherers_.size(), [&](size_t i, std::vector<Result>& results) {
    for (const Gatherer::Group& group : gatherers_[i].TakeEnded()) {
      Exchange exchange = Merge(i, group);
      exchange.properties.Set("CamelAggregatedCompletedBy", Object::String(CompletedBy(group.cause)));
      Take(results.emplace_back(RunGroup(program_, program_.aggregations[i], std::move(exchange))).gathered);
    }
  });
}

std::vector<Result> Aggregates::Finish(Ending ending) {
  return UntilSettled(gatherers_.size(), [&](size_t i, std::vector<Result>& results) {
    gatherers_[i].Finish(ending);
    for (Result& result : RunComplete()) results.push_back(std::move(result));
  });
}

WallTime Aggregates::due() const {
  WallTime first = WallTime::max();
  for (const Gatherer& gatherer : gatherers_) first = std::min(first, gatherer.due());
  return first;
}

void Aggregates::Save(StepState& state) {
  for (Gatherer& gatherer : gatherers_) gatherer.Save(state);
}

void Aggregates::Restore(StepState::Lifetime lifetime, std::string_view key, std::string_view value) {
  for (Gatherer& gatherer : gatherers_) gatherer.Restore(lifetime, key, value);
}

Exchange Aggregates::Merge(size_t aggregation, const Gatherer::Group& group) const {
  Unpacker items(group.items);
  Exchange merged = UnpackExchange(items);
  Merger merger(program_.aggregations[aggregation].strategy);
  for (merger.Add(merged); !items.empty();) merger.Add(UnpackExchange(items));
  std::move(merger).Into(merged);
  merged.properties.Set("CamelAggregatedSize", Object::Integer(static_cast<int64_t>(group.count)));
  merged.properties.Set("CamelAggregatedCorrelationKey", Object::String(group.label));
  return merged;
}

}  // namespace millrace::camel
