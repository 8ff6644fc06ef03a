#include "dialects/native/pages.h"

#include <fmt/core.h>

#include "base/text.h"
#include "dialects/native/source.h"
#include "sources/http.h"

namespace millrace {

bool ReadsPages(const Settings& source) {
  const std::string uri = AsciiLower(source.Text("uri"));
  return source.Has("http") || uri.starts_with("http://") || uri.starts_with("https://");
}

void PlanPages(const Settings& settings, Locator& locator, const Stop& stop, Flow& flow) {
  const Settings source = settings.Section("source");
  for (const Option& option : SourceSpec().options) {
    if (option.name == "uri" || option.name == "http" || !source.Has(option.name)) continue;
    source.Refuse(option.name, fmt::format("{} is for a folder, and this source is an API", option.name),
                  "the options of an API go under http");
  }
  for (const char* section : {"unpack", "pgp"}) {
    if (settings.Has(section))
      settings.Refuse(section, fmt::format("{} has no effect on the pages of an API", section));
  }
  flow.unpacking.reset();
  flow.read.format = InputFormatOf(flow.read, "page").value_or(InputFormat::kJson);
  flow.source = PlanHttpSource(source.Node("uri"), source.Section("http"), flow.read,
                               {.locator = locator, .stop = stop, .name = "source"});
}

}  // namespace millrace
