// Sources of items, flow control, failures and inspection.

#include <algorithm>
#include <array>
#include <mutex>

#include "base/text.h"
#include "dialects/gingester/catalog.h"
#include "dialects/gingester/console.h"
#include "dialects/gingester/failures.h"
#include "dialects/gingester/probe.h"
#include "dialects/gingester/wiring.h"
#include "engine/circuit/streams.h"

namespace millrace::gingester {
namespace {

void Pass(V v) { v.Emit(v.in); }

template <Type kType>
Behaviour Constant(Setup& s) {
  Item value;
  if constexpr (kType == kBoolean) {
    value = Item::Boolean(s.Choice("value", {"false", "true"}) == 1);
  } else if constexpr (kType == kFloat || kType == kDouble) {
    char* end = nullptr;
    const std::string text = s.String("value");
    value = Item::Real(kType, std::strtod(text.c_str(), &end));
    if (text.empty() || *end != '\0') Refuse(Quoted(text) + " is not a number");
  } else {
    value = kType == kInt ? Item::Int(s.Integer("value")) : Item::Long(s.Integer("value"));
    if (value.integer() != s.Integer("value")) Refuse("the value does not fit in 32 bits", "use LongDef");
  }
  return [value](V v) { v.Emit(value); };
}

template <Item (*kMake)(int64_t)>
Behaviour Counting(Setup& s) {
  const int64_t start = s.Integer("startInclusive");
  const int64_t end = s.Integer("endExclusive");
  if (kMake(start).integer() != start || kMake(end).integer() != end) {
    Refuse("a bound does not fit in 32 bits", "use LongStream");
  }
  return [start, end](V v) {
    for (int64_t number = start; number < end; ++number) {
      // The original is deaf to interrupts, which short counts can be too.
      if (number != start && static_cast<uint16_t>(number) == static_cast<uint16_t>(start)) circuit::HeedInterrupt();
      v.Emit(kMake(number));
    }
  };
}

Behaviour Repeat(Setup& s) {
  const auto parse = [](const std::string& text) {
    const std::optional<int64_t> number = ParseInteger(text);
    if (!number) throw Thrown("NumberFormatException", Quoted(text) + " is not a whole number");
    return *number;
  };
  return [times = Prepared<int64_t>(s.Template("times"), parse)](V v) {
    for (int64_t round = 0, rounds = times(v); round < rounds; ++round) {
      circuit::HeedInterrupt();
      v.Emit(v.in, "description", Item::Int(round));
    }
  };
}

Behaviour Head(Setup& s) {
  return [left = s.Integer("limit"), interrupts = s.Flag("interrupt")](V v) mutable {
    if (left-- > 0) return v.Emit(v.in);
    if (interrupts) circuit::InterruptThisThread();
  };
}

Behaviour OnFinish(Setup& s) {
  std::array<std::vector<size_t>, 2> links;  // For a scope that is flawless, and for one that is flawed.
  for (const std::string& id : s.Strings("flawless")) links[0].push_back(s.Route(id));
  for (const std::string& id : s.Strings("flawed")) links[1].push_back(s.Route(id));
  if (s.routes.empty()) links.fill({circuit::Port::kEveryLink});
  if (s.Has("when")) links[s.Choice("when", {"flawed", "flawless"})].clear();
  return [links](V v) {
    if (!v.finishing()) return;
    for (const size_t link : links[v.scope->flawed ? 1 : 0]) {
      v.out.Emit(v.context, Item::Text("finish signal"), {}, link);
    }
  };
}

class Wormhole final : public circuit::Thing {
 public:
  std::string Show() const override { return "wormhole"; }

  void Put(const Item& item) {
    const std::lock_guard lock(mutex_);
    if (is_closed_) {
      throw Thrown("IllegalStateException", "the value comes too late for the wormhole",
                   "give no workers to the nodes between -wo and -wi");
    }
    if (value_) throw Thrown("IllegalStateException", "the wormhole already holds a value");
    value_ = item;
  }

  std::optional<Item> Close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    return std::exchange(value_, std::nullopt);
  }

 private:
  std::mutex mutex_;
  std::optional<Item> value_;
  bool is_closed_ = false;
};

void WormholeOut(V v) {
  for (std::optional<Item> next = v.in;; circuit::HeedInterrupt()) {
    const auto slot = std::make_shared<Wormhole>();
    v.Emit(*next, "wormhole", Item::Of(kThing, slot));
    next = slot->Close();
    if (!next) return;
  }
}

void WormholeIn(V v) {
  static const Key key("wormhole");
  const Item found = key.Fetch(v.context, kThing);
  auto* slot = dynamic_cast<Wormhole*>(&found.thing());
  if (slot == nullptr) Fail("something else is stashed as wormhole");
  slot->Put(v.in);
  v.Emit(v.in);
}

Type TypeNamed(const std::string& name) {
  constexpr std::array<std::pair<std::string_view, Type>, 17> kTypes{{{"String CharSequence", kText},
                                                                      {"Json JsonNode ObjectNode ArrayNode", kJson},
                                                                      {"InputStream", kInput},
                                                                      {"Bytes byte[] [B", kBytes},
                                                                      {"Integer", kInt},
                                                                      {"Long", kLong},
                                                                      {"Float", kFloat},
                                                                      {"Double", kDouble},
                                                                      {"Boolean", kBoolean},
                                                                      {"BigDecimal", kDecimal},
                                                                      {"Path", kPath},
                                                                      {"List ArrayList", kList},
                                                                      {"Set HashSet", kSet},
                                                                      {"Map HashMap", kMap},
                                                                      {"OutputStream", kOutput},
                                                                      {"TemporalAccessor ZonedDateTime", kTime},
                                                                      {"Object", kAny}}};
  for (const auto& [names, type] : kTypes) {
    if (std::ranges::count(Split(names, ' '), name.substr(name.rfind('.') + 1)) > 0) return type;
  }
  Refuse(fmt::format("the type {} is not supported", Quoted(name)),
         "String, Json, InputStream, Bytes or java.lang.Long");
}

Behaviour Is(Setup& s) {
  return [type = s.out = TypeNamed(s.String("type"))](V v) {
    v.Emit(type == kAny ? v.in : Expect(v.in, type, "the input"));
  };
}

Behaviour Probe(Setup& s) {
  return [target = s.KeyOf("target"), limit = s.Integer("limit", 0)](V v) {
    const std::string text = ProbeText(v.context, v.in, limit);
    if (target.text() == "stdout") {
      Print(text);
    } else if (target.text() == "stderr") {
      SayRaw(text);
    } else if (const Item stream = target.Find(v.context); stream.type() == kOutput) {
      stream.output().Write(text);
    } else {
      return v.Emit(v.in, target.text(), Item::Text(text));
    }
    v.Emit(v.in);
  };
}

Behaviour LogMessage(Setup& s) {
  constexpr std::array kLevels{LogLevel::kDebug, LogLevel::kDebug, LogLevel::kInfo, LogLevel::kWarning,
                               LogLevel::kError};
  // Of two values, the first is the level.
  const std::string_view given = s.Has("level") || s.is_by_name ? "level" : "name";
  const size_t level = s.Has(given) ? s.Choice(given, {"trace", "debug", "info", "warn", "error"}) : 2;
  return [level = kLevels[level], message = s.Template("message")](V v) {
    if (level != LogLevel::kDebug) Say(level, message(v));
    v.Emit(v.in);
  };
}

Behaviour Monkey(Setup& s) {
  return [interval = s.Integer("interval", 1), seen = std::make_shared<std::atomic<int64_t>>()](V v) {
    if (++*seen % interval == 0) throw Thrown("Bananas", "Bananas");
    v.Emit(v.in);
  };
}

// `turns` gives each id with the number of items that it takes.
Behaviour InTurn(Setup& s, const std::vector<std::pair<int64_t, std::string>>& turns, bool starts_over) {
  std::vector<int64_t> ends;
  std::vector<size_t> links;
  for (const auto& [weight, id] : turns) {
    ends.push_back((ends.empty() ? 0 : ends.back()) + weight);
    links.push_back(s.Route(id));
  }
  if (ends.empty() || ends.back() == 0) Refuse("it needs at least one id");
  return [ends, links, starts_over, count = int64_t{0}](V v) mutable {
    if (count >= ends.back() && !starts_over) {
      throw Thrown("IndexOutOfBoundsException", "there are more items than routes");
    }
    v.out.Emit(v.context, v.in, {}, links[std::ranges::upper_bound(ends, count++ % ends.back()) - ends.begin()]);
  };
}

template <bool kStartsOver>
Behaviour OneEach(Setup& s) {
  std::vector<std::pair<int64_t, std::string>> turns;
  for (const std::string& id : s.Strings("ids")) turns.emplace_back(1, id);
  return InTurn(s, turns, kStartsOver);
}

Behaviour RatioRoute(Setup& s) {
  const std::vector<std::string> words = s.Strings("ratios");
  std::vector<std::pair<int64_t, std::string>> turns;
  for (size_t i = 0; i < words.size(); i += 2) {
    const int64_t weight = ParseInteger(words[i]).value_or(-1);
    if (weight < 0 || weight > INT32_MAX || i + 1 == words.size()) Refuse("it needs pairs of a weight and an id");
    turns.emplace_back(weight, words[i + 1]);
  }
  return InTurn(s, turns, /*starts_over=*/true);
}

Behaviour Cycle(Setup& s) {
  std::vector<Item> values;
  for (const Json& value : s.List("values")) values.push_back(FromJson(*value));
  if (values.empty()) Refuse("it needs at least one value");
  return [values, turn = std::make_shared<std::atomic<size_t>>()](V v) { v.Emit(values[(*turn)++ % values.size()]); };
}

Behaviour Throttle(Setup& s) {
  struct Period {
    std::mutex mutex;
    Instant end;
    int64_t left = 0;
  };
  return [permits = s.Integer("permits", 1), length = ParseIsoDuration("PT" + s.String("rate")),
          period = std::make_shared<Period>()](V v) {
    {
      const std::lock_guard lock(period->mutex);
      if (period->left == 0) circuit::Sleep(period->end - Now());
      if (Now() >= period->end) {
        period->end = Now() + length;
        period->left = permits;
      }
      --period->left;
    }
    v.Emit(v.in);
  };
}

// Builds and runs a command line for each item.
class Gcli {
 public:
  explicit Gcli(const Setup& s)
      : variables_(s.Find("kwargs")), gives_context_(s.Flag("giveContext")), host_(s.host), stop_(s.stop) {
    for (const Json& segment : s.List("segments")) Add(segment);
    if (segments_.empty()) Refuse("it needs a command line");
  }

  void operator()(V v) const {
    constexpr size_t kDeepest = 32;
    thread_local size_t depth = 0;
    if (depth == kDeepest) Fail("Gcli is nested too deeply");
    CommandLine line = ParseCommandLine(ArgumentsFor(v), stop_, host_);
    Embed(line, [&v](V last) { v.Emit(last.in); });
    if (host_ == Host::kStep) {
      TakeUnhandled(line, [&v](V failed) { v.out.Fail(v.context, Thrown("FlowException", SummaryOfFailure(failed))); });
    }
    circuit::Circuit nested(Wire(std::move(line), stop_).plan);
    ++depth;
    nested.Run(v.in, stop_, gives_context_ ? v.context : nullptr);
    --depth;
  }

 private:
  struct Segment {
    Text source;
    std::string is;  // See ReadSource.
  };

  // A template, or {source, is}, or else the object of variables.
  void Add(const Json& segment) {
    const std::string is = segment->Find("is") ? segment->Find("is")->text() : "STRING";
    Json source = segment->Find("source");
    if (!source && is == "HOT_FILE") source = segment->Find("template");
    if (source) {
      segments_.push_back({Text(*source), is});
    } else if (!segment->is_object() || segment->Find("template")) {
      segments_.push_back({Text(*segment), "STRING"});
    } else {
      variables_ = segment;
    }
  }

  Arguments ArgumentsFor(V v) const {
    Arguments arguments;
    for (const auto& [source, is] : segments_) {
      std::ranges::move(ArgumentsOfFile(ReadSource(is, source(v), v.context), variables_.get(), v.context),
                        std::back_inserter(arguments));
    }
    return arguments;
  }

  std::vector<Segment> segments_;
  Json variables_;
  bool gives_context_;
  Host host_;
  const Stop& stop_;
};

}  // namespace

Family ControlTransformers() {
  return {
      "Sources and control",
      {
          {"Primitive.StringDef", kAny, kText, "template~",
           [](Setup& s) -> Behaviour { return [text = s.Template("template")](V v) { v.Emit(Item::Text(text(v))); }; }},
          {"Primitive.IntDef", kAny, kInt, "value#", Constant<kInt>},
          {"Primitive.LongDef", kAny, kLong, "value#", Constant<kLong>},
          {"Primitive.FloatDef", kAny, kFloat, "value*", Constant<kFloat>},
          {"Primitive.DoubleDef", kAny, kDouble, "value*", Constant<kDouble>},
          {"Primitive.BooleanDef", kAny, kBoolean, "value*", Constant<kBoolean>},
          {"Primitive.IntStream", kAny, kInt, "[startInclusive=0] endExclusive#", Counting<Item::Int>},
          {"Primitive.LongStream", kAny, kLong, "[startInclusive=0] endExclusive#", Counting<Item::Long>},
          {"Repeat", kAny, kSame, "times~=2", Repeat},
          {"Util.Cycle", kAny, kAny, "values*...", Cycle},
          {"Passthrough.Passthrough", kAny, kSame, "", Pass, kPassesRuns},
          {"Void", kAny, kNothing, "", [](V) {}, kTakesRuns},
          {"As", kAny, kSame, "type",
           [](Setup& s) -> Behaviour {
             s.in = TypeNamed(s.String("type"));
             return Pass;
           },
           kPassesRuns},
          {"Is", kAny, kAny, "type", Is},
          {"Head", kAny, kSame, "limit=0 interrupt?", Head, kSynced},
          {"Skip", kAny, kSame, "skip=0",
           [](Setup& s) -> Behaviour {
             return [left = s.Integer("skip")](V v) mutable {
               if (left-- < 0) v.Emit(v.in);
             };
           },
           kSynced},
          {"Util.Sample", kAny, kSame, "divider=10",
           [](Setup& s) -> Behaviour {
             return [divider = s.Integer("divider", 1), count = int64_t{0}](V v) mutable {
               if (count++ % divider == 0) v.Emit(v.in);
             };
           },
           kSynced},
          {"OnPrepare", kAny, kAny, "",
           [](V v) {
             if (v.opening()) v.Emit(Item::Text("prepare signal"));
           },
           kOpens | kTakesRuns},
          {"OnFinish", kAny, kAny, "when ; flawless... flawed...", OnFinish, kFinishes | kTakesRuns},
          {"WormholeOut", kAny, kAny, "", WormholeOut},
          {"WormholeIn", kAny, kSame, "", WormholeIn},
          {"Route.OrdinalRoute", kAny, kSame, "ids...", OneEach<false>, kSynced},
          {"Route.CycleRoute", kAny, kSame, "ids...", OneEach<true>, kSynced},
          {"Route.RatioRoute", kAny, kSame, "ratios*...", RatioRoute, kSynced},
          {"Util.Choke", kAny, kSame, "",
           [](Setup&) -> Behaviour {
             return [turn = std::make_shared<std::recursive_mutex>()](V v) {
               const std::lock_guard lock(*turn);
               v.Emit(v.in);
             };
           }},
          {"Util.Delay", kAny, kSame, "millis=0",
           [](Setup& s) -> Behaviour {
             return [delay = std::chrono::milliseconds(std::min<int64_t>(s.Integer("millis", 0), INT32_MAX))](V v) {
               circuit::Sleep(delay);
               v.Emit(v.in);
             };
           }},
          {"Util.Throttle", kAny, kSame, "permits=1 rate=1S", Throttle},
          {"Probe", kAny, kSame, "[target=stdout] [limit=10]", Probe},
          {"Log", kAny, kSame, "[name] [level] message~", LogMessage},
          {"Throw", kAny, kNothing, "message~",
           [](Setup& s) -> Behaviour {
             return [message = s.Template("message")](V v) { throw Thrown("FlowException", message(v)); };
           }},
          {"Monkey", kAny, kSame, "interval=2", Monkey},
          {"Gcli", kAny, kAny, "segments*... ; kwargs{} giveContext=true",
           [](Setup& s) -> Behaviour { return Gcli(s); }},
      }};
}

}  // namespace millrace::gingester
