#include "dialects/native/services.h"

#include <fmt/core.h>

#include "base/names.h"
#include "base/text.h"
#include "dialects/native/source.h"
#include "sources/http.h"
#include "sources/kafka.h"

namespace millrace {
namespace {

void RefuseAllBut(const Settings& source, Names allowed, std::string_view why, std::string_view hint) {
  for (const Option& option : SourceSpec().options) {
    if (!source.Has(option.name) || IsOneOf(option.name, allowed)) continue;
    source.Refuse(option.name, fmt::format("{} {}", option.name, why), hint);
  }
}

void RefuseSections(const Settings& settings, Names sections, std::string_view input) {
  for (const std::string_view section : sections) {
    if (settings.Has(section)) settings.Refuse(section, fmt::format("{} has no effect on {}", section, input));
  }
}

}  // namespace

bool ReadsPages(const Settings& source) {
  const std::string uri = AsciiLower(source.Text("uri"));
  return source.Has("http") || uri.starts_with("http://") || uri.starts_with("https://");
}

void PlanPages(const Settings& settings, Locator& locator, const Stop& stop, Flow& flow) {
  const Settings source = settings.Section("source");
  RefuseAllBut(source, {"uri", "http"}, "is for a folder, and this source is an API",
               "the options of an API go under http");
  RefuseSections(settings, {"unpack", "pgp"}, "the pages of an API");
  flow.unpacking.reset();
  flow.read.format = InputFormatOf(flow.read, "page").value_or(InputFormat::kJson);
  flow.source = PlanHttpSource(source.Node("uri"), source.Section("http"), flow.read,
                               {.locator = locator, .stop = stop, .name = "source"});
}

void PlanTopics(const Settings& settings, const Locator& locator, const Stop& stop, Flow& flow) {
  const Settings source = settings.Section("source");
  RefuseAllBut(source, {"kafka"}, "does not go with kafka", "the options of topics go under kafka");
  RefuseSections(settings, {"unpack", "pgp", "read", "trailer"}, "Kafka's messages");
  flow.unpacking.reset();
  const std::optional<Duration> history = flow.keep_history;
  SetKafkaSource(ReadKafkaSource(source.Section("kafka"), locator), stop, flow);
  if (settings.Has("history")) flow.keep_history = history;
}

}  // namespace millrace
