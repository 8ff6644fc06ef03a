#include "dialects/flume/interceptors.h"

#include <fmt/core.h>

#include <cctype>

#include "base/java.h"
#include "base/text.h"
#include "expr/java_regex.h"
#include "steps/rows.h"

namespace millrace::flume {
namespace {

using enum OptionType;

// Gives each body to `edit`, which returns the one to go on with, or nothing to drop the event.
template <typename Edit>
class BodyStep final : public Step {
 public:
  explicit BodyStep(Edit edit) : edit_(std::move(edit)) {}

  void Process(Batch& batch, Outlet& out) override {
    Cell* bodies = out.arena().AllocateArray<Cell>(batch.rows());
    std::erase_if(batch.selection(), [&](Row row) {
      try {
        const std::optional<Cell> body = edit_(batch.Record(row), out.arena());
        if (body) bodies[row] = *body;
        return !body;
      } catch (const Error& error) {
        out.Reject(batch, row, error.Describe());
        return true;
      }
    });
    batch.Replace(Batch::Shape::kWhole, {{{}, bodies}});
    out.Emit(batch);
  }

 private:
  Edit edit_;
};

void ReadTimestamp(const Properties& properties, HeaderRecipe& headers) {
  static const Spec spec{.name = "timestamp",
                         .options = {{"headerName", kText, "The header that gets the time.", "timestamp"},
                                     {"header", kText, "Its name in Flume 1.8."},
                                     {"preserveExisting", kBoolean, "Leaves a header that is there.", "false"}}};
  const Settings settings = properties.Read(spec);
  headers.Set(settings.Text(settings.Has("header") ? "header" : "headerName"), std::nullopt,
              settings.Boolean("preserveExisting"));
}

void ReadHost(const Properties& properties, HeaderRecipe& headers) {
  static const Spec spec{.name = "host",
                         .options = {{"hostHeader", kText, "The header that names this machine.", "host"},
                                     {"useIP", kBoolean, "By its address.", "true"},
                                     {"preserveExisting", kBoolean, "Leaves a header that is there.", "false"}}};
  const Settings settings = properties.Read(spec);
  headers.Set(settings.Text("hostHeader"), settings.Boolean("useIP") ? HostAddress() : CanonicalHostName(),
              settings.Boolean("preserveExisting"));
}

void ReadStatic(const Properties& properties, HeaderRecipe& headers) {
  static const Spec spec{.name = "static",
                         .options = {{"key", kText, "The header's name.", "key"},
                                     {"preserveExisting", kBoolean, "Leaves a header that is there.", "true"}}};
  const Settings settings = properties.Read(spec);
  const ConfigNode* value = properties.Find("value", true);
  headers.Set(settings.Text("key"), value != nullptr ? value->text : "value", settings.Boolean("preserveExisting"));
  const int64_t time = ParseInteger(headers.For({}).at("timestamp")).value_or(-1);
  if (time < 0 || time > EpochMillis(WallTime::max())) {
    settings.Refuse("key", "the header timestamp must hold a time", "milliseconds since 1970");
  }
}

StepPlan ReadFilter(const Properties& properties) {
  static const Spec spec{.name = "regex_filter",
                         .options = {{"regex", kText, "Looked for anywhere in the body.", ".*"},
                                     {"excludeEvents", kBoolean, "Drops the events that match.", "false"}}};
  const Settings settings = properties.Read(spec);
  const Regex regex = CompileJavaRegex(settings.Node("regex"), settings.problems());
  return PlanCopiesOf(BodyStep([regex, excludes = settings.Boolean("excludeEvents")](Cell body, Arena& /*arena*/) {
    return regex.Search(body.text()) != excludes ? std::optional(body) : std::nullopt;
  }));
}

void CheckGroups(const Settings& settings, const std::string& replacement) {
  try {
    JavaRegex(fmt::format("|(?:{})", settings.Text("searchPattern"))).Replace("", replacement);  // It always matches.
  } catch (const Error& error) {
    if (error.fault() != Fault::kBadRecord) return;
    settings.Refuse("replaceString", "replaceString names a group that searchPattern does not have",
                    "write a dollar sign as \\\\$");
  }
}

StepPlan ReadReplace(const Properties& properties) {
  static const Spec spec{
      .name = "search_replace",
      .options = {{.name = "searchPattern", .type = kText, .help = "A regular expression.", .required = true},
                  {"replaceString", kText, "Stands in for each match. $1 is its first group."},
                  {.name = "charset", .type = kChoice, .help = "Of bodies.", .choices = {"UTF-8", "UTF8"}}}};
  const Settings settings = properties.Read(spec);
  const Regex regex = CompileJavaRegex(settings.Node("searchPattern"), settings.problems());
  const std::string replacement = JavaReplacement(settings.Text("replaceString"), regex.group_count());
  CheckGroups(settings, replacement);
  return PlanCopiesOf(BodyStep([regex, replacement](Cell body, Arena& arena) {
    return Cell::Copy(Kind::kText, regex.Replace(body.text(), replacement), arena);
  }));
}

}  // namespace

Interceptors ReadInterceptors(const Properties& source) {
  Interceptors all;
  for (const ConfigNode& name : source.Names("interceptors")) {
    const Properties own = source.Below("interceptors").Of(name);
    const std::string type = own.Type("interceptor", {"timestamp", "host", "static", "regex_filter", "search_replace"});
    if (type == "timestamp") ReadTimestamp(own, all.headers);
    if (type == "host") ReadHost(own, all.headers);
    if (type == "static") ReadStatic(own, all.headers);
    if (type == "regex_filter") all.steps.emplace_back(name.text, ReadFilter(own));
    if (type == "search_replace") all.steps.emplace_back(name.text, ReadReplace(own));
  }
  return all;
}

}  // namespace millrace::flume
