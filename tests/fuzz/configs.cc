// Loading a config opens no connection, and its folder is a simulated one.

#include <algorithm>

#include "base/text.h"
#include "dialects/camel/route.h"
#include "dialects/conduit/flow.h"
#include "dialects/flume/agent.h"
#include "dialects/gingester/wiring.h"
#include "dialects/native/flow.h"
#include "dialects/wso2/flow.h"
#include "storage/testing/simulated_disk.h"
#include "targets.h"

namespace millrace::fuzz {
namespace {

// It is stopped from the start, so that nothing waits.
struct Site {
  Site() { stop.Request(); }

  SimulatedDisk disk;
  Stop stop;
  Locator locator{"/", disk.Mount(), stop};
  Problems problems;
};

ConfigFile FileOf(std::string name, std::string_view text) { return {std::move(name), std::string(text)}; }

void LoadNative(std::string_view input) {
  Site site;
  std::vector<FlowTest> tests;
  LoadNativeFlow(FileOf("flow.yaml", input), "/", site.locator, site.stop, site.problems, &tests);
  site.problems.ThrowIfAny();
}

// The endpoint, a NUL, and a sequence that is deployed beside it.
void LoadWso2(std::string_view input) {
  const auto [endpoint, sequence] = Cut(input, '\0');
  Site site;
  site.disk.Put("/sequences/main.xml", std::string(sequence));
  LoadWso2Endpoint(FileOf("inbound.xml", endpoint), site.locator, site.stop, site.problems);
  site.problems.ThrowIfAny();
}

void LoadFlume(std::string_view input) {
  Site site;
  LoadFlumeAgent(FileOf("agent.properties", input), {}, site.locator, site.stop, site.problems);
  site.problems.ThrowIfAny();
}

void LoadConduit(std::string_view input) {
  Site site;
  LoadConduitPipelines(FileOf("pipeline.yaml", input), site.locator, site.stop, site.problems);
  site.problems.ThrowIfAny();
}

// A route reaches nothing outside, so it is also run.
void RunCamel(std::string_view input) {
  Site site;
  const auto program = camel::LoadRoute(FileOf("route", input), {.max_record = 1 << 20}, site.stop, site.problems);
  site.problems.ThrowIfAny();
  camel::RunRoute(*program, {{"weight", "42"}, {"name", "Zoë"}}, R"({"a": [1, {"b": "x,y"}], "n": 2.50})");
}

void WireGingester(std::string_view input) {
  using namespace gingester;
  const Arguments arguments = ArgumentsOfFile(std::string(input), nullptr);
  for (const std::string& argument : arguments) {
    // These reach a server as they are set up.
    if (std::ranges::any_of(std::array{"http", "kafka", "jdbc"},
                            [&](const char* word) { return AsciiLower(argument).find(word) != std::string::npos; })) {
      return;
    }
  }
  const Site site;
  Wire(ParseCommandLine(arguments, site.stop), site.stop);
}

}  // namespace

std::vector<Target> ConfigTargets() {
  return {{"native", LoadNative},   {"wso2", LoadWso2},  {"flume", LoadFlume},
          {"conduit", LoadConduit}, {"camel", RunCamel}, {"gingester", WireGingester}};
}

}  // namespace millrace::fuzz
