#include "dialects/native/operating.h"

#include "base/units.h"
#include "dialects/native/source.h"
#include "sources/schedule.h"

namespace millrace {
namespace {

// "06:30" is every day at that time.
std::string AsCron(const std::string& text) {
  const size_t colon = text.find(':');
  return colon == std::string::npos ? text : text.substr(colon + 1) + " " + text.substr(0, colon) + " * * *";
}

void ReadExpectation(const Settings& settings, Flow& flow) {
  if (!settings.Has("by")) return;
  try {
    const Schedule schedule(AsCron(settings.Text("by")));
    flow.expected.push_back(
        {.name = settings.Text("match"),
         .matches = [glob = settings.Text("match")](const std::string& path) { return FitsGlob(path, glob); },
         .next_after = [schedule](WallTime time) { return schedule.NextAfter(time); },
         .within = settings.Has("within") ? std::optional(settings.Interval("within")) : std::nullopt});
  } catch (const Error& error) {
    settings.Refuse("by", error.what(), R"(a time such as "06:30", or a schedule such as "30 6 * * 1-5")");
  }
}

}  // namespace

const Spec& ExpectSpec() {
  using enum OptionType;
  static const Spec spec{
      .name = "expect",
      .summary = "A file that is due by a set time. While it is overdue, the log, the page and a metric say so.",
      .options =
          {{"match", kText, "A glob for its name.", "*"},
           {.name = "by", .type = kText, .help = "A time of day, or a cron schedule, in local time.", .required = true},
           {"within", kDuration, "How long before that it may come. By default, any time after it was last due."}},
      .shorthand = "by",
      .example = R"(expect: [{match: "orders-*.csv", by: "06:30", within: 12h}])",
  };
  return spec;
}

void ReadOperatingOptions(const Settings& settings, Flow& flow) {
  const ConfigNode expect = settings.Node("expect");
  if (settings.Has("expect")) {
    for (const ConfigNode& node : expect.type == ConfigNode::Type::kList ? expect.children : std::vector{expect}) {
      ReadExpectation(Settings(ExpectSpec(), node, settings.problems()), flow);
    }
  }
  const std::string history = settings.Text("history");
  flow.keep_history = ParseDuration(history);
  if (!flow.keep_history && history != "forever") {
    settings.Refuse("history", "history is a length of time, or forever", "history: 400d");
  }
}

}  // namespace millrace
