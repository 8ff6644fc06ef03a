// The steps that decide which others run, and those that raise and catch exceptions.

#include <fmt/core.h>

#include <cstdlib>

#include "config/report.h"
#include "dialects/camel/eip/compiler.h"
#include "dialects/camel/message/exception.h"

namespace millrace::camel {
namespace {

using enum OptionType;

const Option kSteps{"steps", kList};
const Option kClasses{"exception", kTextList, "the classes to catch", "", true};

// The entry of that name, or each item of it.
std::vector<ConfigNode> Each(const ConfigNode& entry) {
  return entry.type == ConfigNode::Type::kMap ? std::vector{entry} : entry.children;
}

Action Pipeline(const Clause& clause) {
  return [steps = clause.Body()](Exchange& exchange) { Run(steps, exchange); };
}

Action Filter(const Clause& clause) {
  return [holds = clause.Condition(), steps = clause.Body()](Exchange& exchange) {
    if (holds(exchange)) Run(steps, exchange);
  };
}

Action Choice(const Clause& clause) {
  static const Eip when{{"when", "", {kSteps}}, true};
  static const Eip otherwise{{"otherwise", "", {kSteps}, "steps"}};
  std::vector<std::pair<Predicate, Steps>> branches;
  for (const ConfigNode& node : Each(clause.settings.Node("when"))) {
    const Clause branch = clause.compiler.Read(when, node);
    branches.emplace_back(branch.Condition(), branch.Body());
  }
  return
      [branches, rest = clause.compiler.Read(otherwise, clause.settings.Node("otherwise")).Body()](Exchange& exchange) {
        const auto taken = std::ranges::find_if(branches, [&](const auto& branch) { return branch.first(exchange); });
        Run(taken != branches.end() ? taken->second : rest, exchange);
      };
}

Action StopRoute(const Clause& /*clause*/) {
  return [](Exchange& exchange) { exchange.stopped = true; };
}

Action Validate(const Clause& clause) {
  return [holds = clause.Condition(), place = FileAndLine(clause.node.key_place)](Exchange& exchange) {
    if (!holds(exchange)) {
      Raise("PredicateValidationException", fmt::format("Validation failed for Predicate[{}]", place));
    }
  };
}

Action Throw(const Clause& clause) {
  std::string_view type;
  Reporting(clause.settings.Node("exceptionType").place, clause.settings.problems(),
            [&] { type = ExceptionClass(clause.settings.Text("exceptionType")); });
  return [type, message = clause.Simple("message")](Exchange& exchange) {
    Raise(type, message ? message(exchange).ToText() : "");
  };
}

Handler ReadHandler(const Clause& clause) {
  Handler handler{.when = clause.ConditionUnder("onWhen"), .steps = clause.Body()};
  for (const std::string& name : clause.settings.TextList("exception")) {
    Reporting(clause.settings.Node("exception").place, clause.settings.problems(),
              [&] { handler.classes.push_back(ExceptionClass(name)); });
  }
  return handler;
}

class Try {
 public:
  explicit Try(const Clause& clause) {
    ConfigNode steps = ConfigNode::List();
    for (const ConfigNode& item : clause.settings.Node("steps").children) {
      if (item.children.size() != 1 || !AddClause(item.children[0], clause.compiler)) steps.children.push_back(item);
    }
    for (const char* option : {"doCatch", "doFinally"}) AddClause(clause.settings.Node(option), clause.compiler);
    steps_ = clause.compiler.CompileSteps(steps);
  }

  void operator()(Exchange& exchange) const {
    const bool was_shielded = std::exchange(exchange.shielded, true);
    Run(steps_, exchange);
    if (const Object failure = Catching([&] { Catch(exchange); }); !failure.is_null()) exchange.exception = failure;

    const Object pending = exchange.exception;
    if (!pending.is_null()) MarkCaught(exchange);
    Run(finally_, exchange);
    if (exchange.exception.is_null()) exchange.exception = pending;
    exchange.shielded = was_shielded;
  }

 private:
  bool AddClause(const ConfigNode& entry, Compiler& compiler) {
    static const Eip catching{{"doCatch", "", {kClasses, {"onWhen", kAny}, kSteps}}};
    static const Eip finally{{"doFinally", "", {kSteps}, "steps"}};
    if (entry.key == "doFinally") finally_ = compiler.Read(finally, entry).Body();
    if (entry.key != "doCatch") return entry.key == "doFinally";
    for (const ConfigNode& node : Each(entry)) catches_.push_back(ReadHandler(compiler.Read(catching, node)));
    return true;
  }

  void Catch(Exchange& exchange) const {
    const auto taken =
        std::ranges::find_if(catches_, [&](const Handler& one) { return Fit(one, exchange).has_value(); });
    if (taken == catches_.end()) return;
    MarkCaught(exchange);
    Run(taken->steps, exchange);
  }

  Steps steps_;
  std::vector<Handler> catches_;
  Steps finally_;
};

RetryPolicy ReadRedelivery(const ConfigNode& node, Compiler& compiler) {
  static const Eip policy{{"redeliveryPolicy",
                           "",
                           {{"maximumRedeliveries", kText, "", "0"},
                            {"redeliveryDelay", kText, "", "1000"},
                            {"maximumRedeliveryDelay", kText, "", "60000"},
                            {"useExponentialBackOff", kBoolean},
                            {"backOffMultiplier", kText, "", "2"},
                            // These only choose what Camel logs.
                            {"retryAttemptedLogLevel", kText},
                            {"retriesExhaustedLogLevel", kText},
                            {"logRetryAttempted", kBoolean},
                            {"logExhausted", kBoolean},
                            {"logHandled", kBoolean},
                            {"logStackTrace", kBoolean}}}};
  const Clause clause = compiler.Read(policy, node);
  const Settings& settings = clause.settings;
  const std::optional<int64_t> most = ParseInteger(settings.Text("maximumRedeliveries"));
  if (!most) settings.Refuse("maximumRedeliveries", "maximumRedeliveries is a whole number");
  const double multiplier = std::strtod(settings.Text("backOffMultiplier").c_str(), nullptr);
  if (!(multiplier >= 1)) settings.Refuse("backOffMultiplier", "backOffMultiplier is 1 or more");
  return {.retries = static_cast<int>(std::clamp<int64_t>(most.value_or(0), -1, INT32_MAX)),
          .delay = clause.Milliseconds("redeliveryDelay").value_or(Duration()),
          .max_delay = clause.Milliseconds("maximumRedeliveryDelay").value_or(Duration()),
          .factor = settings.Boolean("useExponentialBackOff") || settings.Has("backOffMultiplier") ? multiplier : 1};
}

}  // namespace

std::vector<Eip> ControlEips() {
  return {
      {{"choice", "Runs the first branch whose predicate holds.", {{"when", kAny}, {"otherwise", kAny}}},
       false,
       Choice},
      {{"filter", "Runs its steps if the predicate holds. Those after it run either way.", {kSteps}}, true, Filter},
      {{"pipeline", "Makes one step of several.", {kSteps}, "steps"}, false, Pipeline},
      {{"step", "The same.", {kSteps}, "steps"}, false, Pipeline},
      {{"stop", "Ends the route."}, false, StopRoute},
      {{"validate", "Raises a `PredicateValidationException` unless the predicate holds."}, true, Validate},
      {{"throwException",
        "Raises one of Java's or Camel's common exceptions.",
        {{"exceptionType", kText, "", "java.lang.Exception"}, {"message", kText}}},
       false,
       Throw},
      {{"doTry",
        "The first `doCatch` that fits takes the exception. `onException` sees none from inside.",
        {kSteps, {"doCatch", kAny}, {"doFinally", kAny}}},
       false,
       [](const Clause& clause) { return Action(Try(clause)); }},
  };
}

const Eip& OnExceptionEip() {
  static const Eip eip{{"onException",
                        "For the whole route. The closest class wins.",
                        {kClasses,
                         {"onWhen", kAny},
                         {"handled", kAny},
                         {"continued", kAny},
                         {"redeliveryPolicy", kAny},
                         {"useOriginalMessage", kBoolean},
                         {"useOriginalBody", kBoolean},
                         kSteps}}};
  return eip;
}

Handler CompileOnException(const ConfigNode& node, Compiler& compiler) {
  const Clause clause = compiler.Read(OnExceptionEip(), node);
  Handler handler = ReadHandler(clause);
  handler.handled = clause.ConditionUnder("handled");
  handler.continued = clause.ConditionUnder("continued");
  handler.redelivery = ReadRedelivery(clause.settings.Node("redeliveryPolicy"), compiler);
  handler.restores_headers = clause.settings.Boolean("useOriginalMessage");
  handler.restores_body = handler.restores_headers || clause.settings.Boolean("useOriginalBody");
  return handler;
}

}  // namespace millrace::camel
