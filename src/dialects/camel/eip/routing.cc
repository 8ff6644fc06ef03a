// The steps that send a message somewhere, or copies of it to several places.

#include <fmt/core.h>

#include "base/log.h"
#include "base/utf8.h"
#include "config/report.h"
#include "dialects/camel/eip/compiler.h"
#include "dialects/camel/language/simple.h"
#include "dialects/camel/language/tokenize.h"
#include "dialects/camel/message/exception.h"

namespace millrace::camel {
namespace {

using enum OptionType;

constexpr std::string_view kLogScheme = "log:";
constexpr int kMostReentries = 50;
constexpr std::string_view kSplitIndex = "CamelSplitIndex";
constexpr std::string_view kSplitSize = "CamelSplitSize";
constexpr std::string_view kSplitComplete = "CamelSplitComplete";

bool IsEndpoint(std::string_view uri) { return DirectName(uri) || uri.starts_with(kLogScheme); }

void Deliver(std::string_view name, Exchange& exchange) {
  Trip& trip = *exchange.trip;
  exchange.headers.Set(kDeliveryHeader, Object::String(name));
  const Object body = trip.program.options.ignore_output_body ? Object() : exchange.body;
  if (!body.is_null() && body.type() != Object::Type::kStream) {
    Raise("ClassCastException",
          fmt::format("Expected route output to be an instance of java.io.InputStream. Actual: {}", body.ClassName()));
  }
  if (trip.delivered && !body.text().empty()) {
    Raise("IOException", "Stream is closed: a FlowFile is delivered only once");
  }
  if (!trip.delivered) trip.delivered = body;
}

void Reenter(Exchange& exchange) {
  Trip& trip = *exchange.trip;
  if (trip.reentries == kMostReentries) {
    Raise("StackOverflowError", fmt::format("direct:in is {} calls deep", kMostReentries));
  }
  ++trip.reentries;
  Run(trip.program.steps, exchange);
  --trip.reentries;
}

void LogExchange(std::string_view uri, const Exchange& exchange) {
  constexpr size_t kLongestBody = 10'000;
  const auto has = [&](std::string_view option) { return AsciiLower(uri).find(option) != std::string::npos; };
  if (has("level=off")) return;
  const LogLevel level = has("level=error")                         ? LogLevel::kError
                         : has("level=warn")                        ? LogLevel::kWarning
                         : has("level=debug") || has("level=trace") ? LogLevel::kDebug
                                                                    : LogLevel::kInfo;
  std::string line = fmt::format("{}: Exchange[", uri.substr(0, uri.find('?')).substr(kLogScheme.size()));
  static const Formula headers = CompileFunction("headers");
  if (has("showheaders=true") || has("showall=true")) line += "Headers: " + headers(exchange).ToText() + ", ";
  line += fmt::format("BodyType: {}", exchange.body.ClassName());
  if (!has("showbody=false")) line.append(", Body: ").append(FirstBytes(exchange.body.ToText(), kLongestBody));
  Log(level, line + "]");
}

void Send(std::string_view uri, Exchange& exchange) {
  if (!IsEndpoint(uri)) Raise("NoSuchEndpointException", fmt::format("No endpoint could be found for: {}", uri));
  const std::optional<std::string_view> name = DirectName(uri);
  if (!name) return LogExchange(uri, exchange);
  if (name == "in") return Reenter(exchange);
  if (name == "err") Raise("NifiCamelRouteToErrException", "Camel message routed to direct:err");
  if (!exchange.trip->program.relationships.contains(*name)) {
    Raise("DirectConsumerNotAvailableException", fmt::format("No consumers available on endpoint: direct://{}", *name));
  }
  Deliver(*name, exchange);
}

void CheckEndpoint(const std::string& uri, const Clause& clause) {
  const std::optional<std::string_view> name = DirectName(uri);
  if (!IsEndpoint(uri) && clause.settings.Has("uri")) {
    clause.settings.Refuse("uri", fmt::format("the component {} is not supported", Quoted(Split(uri, ':')[0])),
                           "direct: or log:");
  } else if (name && name != "in" && name != "err" && !clause.compiler.program().relationships.contains(*name)) {
    WarnAt(clause.node.key_place,
           Quoted(*name) +
               " is no relationship, so it will fail; a name has only letters, digits and _, and follows direct:");
  }
}

Action To(const Clause& clause) {
  const std::string uri = UriOf(clause.settings);
  CheckEndpoint(uri, clause);
  return [uri](Exchange& exchange) { Send(uri, exchange); };
}

Action ToComputed(const Clause& clause) {
  const std::string text = UriOf(clause.settings);
  const bool is_lenient = clause.settings.Boolean("ignoreInvalidEndpoint");
  if (const size_t colon = text.find(':'); colon < text.find('$') && !is_lenient && !IsEndpoint(text)) {
    CheckEndpoint(text, clause);
  }
  Formula computed;
  Reporting(clause.settings.Node("uri").place, clause.settings.problems(), [&] { computed = CompileSimple(text); });
  return [computed, is_lenient](Exchange& exchange) {
    const std::string uri(Trim(computed(exchange).ToText()));
    if (!is_lenient || IsEndpoint(uri)) Send(uri, exchange);
  };
}

// Works on copies of an exchange, one after another, and merges them.
class FanOut {
 public:
  FanOut(const Clause& clause, Strategy::Kind by_default)
      : strategy_{by_default}, stops_(clause.settings.Boolean("stopOnException")) {
    if (clause.settings.Has("aggregationStrategy")) {
      strategy_ = clause.compiler.StrategyNamed(clause.settings.Node("aggregationStrategy"));
    }
  }

  void operator()(Exchange& exchange, size_t count, const std::function<void(size_t, Exchange&)>& work) const {
    Merger merger(strategy_);
    bool has_failed = false;
    for (size_t i = 0; i < count && !(has_failed && stops_); ++i) {
      Exchange copy = exchange;
      work(i, copy);
      has_failed = !copy.exception.is_null();
      merger.Add(std::move(copy));
    }
    std::move(merger).Into(exchange);
  }

 private:
  Strategy strategy_;
  bool stops_;
};

std::string DelimiterOf(const Settings& settings) {
  const std::string delimiter = WithEscapes(settings.Text("delimiter"));
  return delimiter == "false" || delimiter == "single" ? "" : delimiter;
}

Action SplitUp(const Clause& clause) {
  return [value = clause.Value(), steps = clause.Body(), delimiter = DelimiterOf(clause.settings),
          fan_out = FanOut(clause, Strategy::Kind::kOriginal)](Exchange& exchange) {
    const std::vector<Object> parts = PartsOf(value(exchange), delimiter);
    const Bag outer = exchange.properties;
    fan_out(exchange, parts.size(), [&](size_t i, Exchange& copy) {
      copy.body = parts[i];
      copy.properties.Set(kSplitIndex, Object::Integer(static_cast<int64_t>(i)));
      copy.properties.Set(kSplitSize, Object::Integer(std::ssize(parts)));
      copy.properties.Set(kSplitComplete, Object::Boolean(i + 1 == parts.size()));
      Run(steps, copy);
      copy.stopped = false;  // That ended only the part.
    });
    for (const std::string_view name : {kSplitIndex, kSplitSize, kSplitComplete}) {
      if (const Object* own = outer.Find(name)) exchange.properties.Set(name, *own);  // Of a split around this one.
    }
  };
}

Action Multicast(const Clause& clause) {
  std::vector<Steps> branches;
  for (Statement& step : clause.Body()) branches.push_back({std::move(step)});
  return [branches, fan_out = FanOut(clause, Strategy::Kind::kLatest)](Exchange& exchange) {
    fan_out(exchange, branches.size(), [&](size_t i, Exchange& copy) { Run(branches[i], copy); });
  };
}

Action RecipientList(const Clause& clause) {
  return [value = clause.Value(), delimiter = DelimiterOf(clause.settings),
          is_lenient = clause.settings.Boolean("ignoreInvalidEndpoints"),
          fan_out = FanOut(clause, Strategy::Kind::kLatest),
          place = fmt::format("recipientList({})", FileAndLine(clause.node.key_place))](Exchange& exchange) {
    std::vector<std::string> uris;
    for (const Object& part : PartsOf(value(exchange), delimiter)) uris.emplace_back(Trim(part.ToText()));
    std::erase_if(uris, [&](const std::string& uri) { return uri.empty() || (is_lenient && !IsEndpoint(uri)); });
    fan_out(exchange, uris.size(),
            [&](size_t i, Exchange& copy) { Run({{[&](Exchange& sent) { Send(uris[i], sent); }, place}}, copy); });
  };
}

Action Aggregate(const Clause& clause) {
  const Settings& settings = clause.settings;
  Aggregation aggregation{.timeout = clause.Milliseconds("completionTimeout"),
                          .interval = clause.Milliseconds("completionInterval"),
                          .completes = clause.ConditionUnder("completionPredicate"),
                          .is_eager = settings.Boolean("eagerCheckCompletion"),
                          .steps = clause.Body()};
  if (settings.Has("aggregationStrategy")) {
    aggregation.strategy = clause.compiler.StrategyNamed(settings.Node("aggregationStrategy"));
  }
  if (settings.Integer("completionSize") > 0) aggregation.size = settings.Integer("completionSize");
  if (!aggregation.size && !aggregation.timeout && !aggregation.interval && !aggregation.completes) {
    settings.problems().Add(clause.node.key_place, "nothing would complete these groups",
                            "add completionSize, completionPredicate, completionTimeout or completionInterval");
  }
  std::vector<Aggregation>& all = clause.compiler.program().aggregations;
  all.push_back(std::move(aggregation));
  const Formula key = settings.Has("correlationExpression")
                          ? CompileExpression(settings.Node("correlationExpression"), settings.problems())
                          : nullptr;
  return [key, index = all.size() - 1](Exchange& exchange) {
    std::string text = key(exchange).ToText();
    if (text.empty()) Raise("CamelExchangeException", "Invalid correlation key");
    exchange.trip->gathered.push_back({index, std::move(text), exchange});
  };
}

}  // namespace

std::vector<Eip> RoutingEips() {
  const Option uri{"uri", kText, "such as direct:out", "", true};
  const Option steps{"steps", kList};
  const Option delimiter{"delimiter", kText, "", ","};
  const auto fanning_out = [](std::vector<Option> options) {
    options.insert(options.end(), {{"aggregationStrategy", kText},
                                   {"stopOnException", kBoolean},
                                   {"streaming", kBoolean},
                                   {"parallelProcessing", kBoolean}});
    return options;
  };
  return {
      {{"to", "Sends to a `direct:` or a `log:` endpoint.", {uri, {"parameters", kMap}}, "uri"}, false, To},
      {{"toD",
        "The same, with Simple in the URI.",
        {uri, {"parameters", kMap}, {"ignoreInvalidEndpoint", kBoolean}},
        "uri"},
       false,
       ToComputed},
      {{"split", "Runs its steps on a copy for each part. By default the original goes on.",
        fanning_out({steps, delimiter})},
       true,
       SplitUp},
      {{"multicast", "Runs each of its steps on a copy. By default the last goes on.", fanning_out({steps})},
       false,
       Multicast},
      {{"recipientList", "A multicast to the URIs that the expression gives.",
        fanning_out({delimiter, {"ignoreInvalidEndpoints", kBoolean}})},
       true,
       RecipientList},
      {{"aggregate",
        "Gathers messages by key, and runs its steps on each [group](#aggregate).",
        {{"correlationExpression", kAny, "the key", "", true},
         {"aggregationStrategy", kText, "a bean, or #class:...", "", true},
         {"completionSize", kInteger},
         {"completionPredicate", kAny},
         {"completionTimeout", kText},
         {"completionInterval", kText},
         {"eagerCheckCompletion", kBoolean},
         steps}},
       false,
       Aggregate},
  };
}

}  // namespace millrace::camel
