#include <fmt/core.h>

#include "base/text.h"
#include "dialects/flume/sinks.h"
#include "engine/direct_sink.h"
#include "expr/regex.h"
#include "sinks/http.h"
#include "steps/http/caller.h"

namespace millrace::flume {
namespace {

using enum OptionType;
using Overrides = std::map<std::string, bool>;  // By "404" or "4XX".

const Spec& HttpSpec() {
  static const Spec spec{
      .name = "http",
      .options = {{.name = "endpoint", .type = kText, .help = "The URL that events are posted to.", .required = true},
                  {"connectTimeout", kInteger, "Milliseconds.", "5000"},
                  {"requestTimeout", kInteger, "Milliseconds.", "5000"},
                  {"contentTypeHeader", kText, "Of each request.", "text/plain"},
                  {"acceptHeader", kText, "Of each request.", "text/plain"},
                  {"defaultRollback", kBoolean, "Whether an event that gets an error is sent again.", "true"},
                  {"defaultBackoff", kBoolean, "No effect: only an event that is sent again waits."},
                  {"defaultIncrementMetrics", kBoolean, "No effect."}}};
  return spec;
}

class PostingSink final : public DirectSink {
 public:
  explicit PostingSink(const std::shared_ptr<HttpEndpoint>& endpoint) : caller_(endpoint) {}

  void Write(Packet& packet, const RecordContext& context) override {
    Batch events = *packet.batch;
    std::erase_if(events.selection(), [&](Row row) { return events.Record(row).size == 0; });  // Flume posts none.
    try {
      caller_.Call(events, context, packet.refused);
    } catch (const Error& error) {
      if (error.hint().find("statuses:") == std::string::npos) throw;
      throw Error(error.fault(), error.what(),
                  "wait for the server; if the event is the cause, set rollback.STATUS = false to have it rejected");
    }
  }

 private:
  HttpCaller caller_;
};

Overrides ReadOverrides(const Properties& properties) {
  Overrides overrides;
  for (const ConfigNode& entry : properties.Entries()) {
    if (!Regex(R"([1-5](\d\d|XX))").Matches(entry.key)) {
      properties.problems().Add(entry.key_place, Quoted(entry.key) + " is not a status", "404, or 4XX for them all");
    }
    overrides[entry.key] = IsTrue(entry, properties.problems());
  }
  return overrides;
}

// Flume's default sends an event again even after a 200, and so for ever. Here a success is final unless it is named.
ConfigNode Statuses(const Overrides& rollback, bool by_default) {
  ConfigNode statuses = ConfigNode::Map();
  for (int status = 200; status < 600; ++status) {
    const bool is_success = status < 300;
    auto rule = rollback.find(std::to_string(status));
    if (rule == rollback.end()) rule = rollback.find(fmt::format("{}XX", status / 100));
    const bool again = rule != rollback.end() ? rule->second : by_default && !is_success;
    statuses.Add(std::to_string(status), again ? "retry" : is_success ? "accept" : "reject");
  }
  return statuses;
}

ConfigNode AsTemplate(ConfigNode text) {
  text.text = ReplaceAll(text.text, "${", "$${");
  return text;
}

}  // namespace

SinkMaker ReadHttpSink(const Properties& sink, SinkContext& context) {
  const Settings settings = sink.Read(HttpSpec());
  ReadOverrides(sink.Below("backoff"));
  ReadOverrides(sink.Below("incrementMetrics"));
  constexpr std::chrono::milliseconds kUnit(1);
  const Duration timeout = TimeOf(settings, "connectTimeout", kUnit) + TimeOf(settings, "requestTimeout", kUnit);

  ConfigNode native = ConfigNode::Map(sink.place());
  native.Add("url", settings.Has("endpoint") ? AsTemplate(settings.Node("endpoint")) : ConfigNode::Scalar("http://-/"))
      .Add("format", "text")
      .Add("timeout", fmt::format("{}ms", timeout / kUnit))
      .Add("statuses", Statuses(ReadOverrides(sink.Below("rollback")), settings.Boolean("defaultRollback")))
      .Add("headers", ConfigNode::Map()
                          .Add("Content-Type", AsTemplate(settings.Node("contentTypeHeader")))
                          .Add("Accept", AsTemplate(settings.Node("acceptHeader"))));
  if (context.has_stand_in) native.Add("retries", "0");
  sink.AddNativeOptions(native, {"bearer", "user", "password", "ca_file", "rate", "retries", "retry_delay"});

  const Settings checked(HttpSinkComponent().spec, std::move(native), sink.problems());
  return [checked, build = context.build](const HeaderRecipe& /*headers*/) {
    constexpr uint64_t kMaxResponse = 64 << 10;  // Only ever quoted in a message.
    const auto endpoint = std::make_shared<HttpEndpoint>(checked, build, kMaxResponse);
    return SinkParts{{.make = [=] { return std::make_unique<PostingSink>(endpoint); }, .pacing = endpoint->pacing()}};
  };
}

}  // namespace millrace::flume
