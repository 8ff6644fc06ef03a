#include "dialects/conduit/flow.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "config/yaml.h"
#include "dialects/conduit/pipeline.h"
#include "expr/regex.h"
#include "sinks/reject_folder.h"

namespace millrace {
namespace conduit {
namespace {

using enum OptionType;

const Spec& FileSpec() {
  static const Spec spec{.name = "a pipeline file",
                         .options = {{.name = "version",
                                      .type = kChoice,
                                      .help = "Of the format.",
                                      .choices = {"2.2", "2.1", "2.0", "2", "1.1", "1.0", "1"}},
                                     Required("pipelines", kAny, "A list of them.")}};
  return spec;
}

const Spec& PipelineSpec() {
  static const Spec queue{.name = "dead-letter-queue",
                          .options = {{"plugin", kText, "A destination.", "builtin:log"},
                                      {"settings", kMap, "The plugin's."},
                                      {"window-size", kInteger, "Has no effect: rejects stop no pipeline."},
                                      {"window-nack-threshold", kInteger, "Likewise."}}};
  static const Spec spec{
      .name = "pipeline",
      .options = {Required("id", kText, "Its state is filed under this."),
                  {.name = "status",
                   .type = kChoice,
                   .help = "Whether to run it.",
                   .fallback = "running",
                   .choices = {"running", "stopped"}},
                  {"name", kAny, "For people."},
                  {"description", kAny, "Likewise."},
                  Required("connectors", kAny, "Its sources and destinations."),
                  {"processors", kAny, "For the records of every source."},
                  {.name = "dead-letter-queue", .type = kSection, .help = "Also gets rejects.", .section = &queue}}};
  return spec;
}

const Spec& ConnectorSpec() {
  static const Spec spec{.name = "connector",
                         .options = {Required("id", kText, "Its name in messages and state."),
                                     {.name = "type",
                                      .type = kChoice,
                                      .help = "source or destination.",
                                      .required = true,
                                      .choices = {"source", "destination"}},
                                     Required("plugin", kText, "Such as standalone:sftp."),
                                     {"name", kAny, "For people."},
                                     {"settings", kMap, "The plugin's."},
                                     {"processors", kAny, "For its records alone."}}};
  return spec;
}

class Translator {
 public:
  Translator(const Settings& pipeline, Context& context)
      : pipeline_(pipeline),
        context_(context),
        id_(pipeline.Text("id")),
        connectors_(ReadItems(pipeline, "connectors", ConnectorSpec())) {}

  // Nothing after a mistake.
  std::vector<Flow> Translate() {
    std::vector<std::vector<Inflow>> kinds = ReadSources();
    Pipeline common{.processors = ReadProcessors(pipeline_, id_, context_)};
    ReadDestinations(kinds, common);
    std::vector<Flow> flows;
    if (!context_.problems.empty()) return flows;
    for (std::vector<Inflow>& sources : kinds) {
      Flow& flow = flows.emplace_back();
      flow.name = flows.size() == 1 ? id_ : sources[0].id;
      Pipeline pipeline = common;
      pipeline.sources = std::move(sources);
      AddPipeline(std::move(pipeline), context_.stop, flow);
      KeepRejectsIn(context_.locator.Local("rejects") / flow.name, /*numbered=*/flow.whole_files, flow);
      RefuseLoops(flow);
    }
    return flows;
  }

 private:
  std::string IdOf(const Settings& connector) const { return id_ + ":" + connector.Text("id"); }

  std::vector<Settings> ConnectorsOfType(std::string_view type) const {
    std::vector<Settings> found;
    std::ranges::copy_if(connectors_, std::back_inserter(found), [&](auto& it) { return it.Text("type") == type; });
    if (found.empty() && pipeline_.Has("connectors")) {
      context_.problems.Add(pipeline_.Node("connectors").key_place, fmt::format("this pipeline has no {}", type));
    }
    return found;
  }

  std::vector<std::vector<Inflow>> ReadSources() {
    std::vector<std::vector<Inflow>> kinds;
    for (const Settings& connector : ConnectorsOfType("source")) {
      std::optional<Inflow> source = ReadSource(connector, IdOf(connector), context_);
      if (!source) continue;
      const auto kind = std::ranges::find_if(kinds, [&](auto& sources) { return sources[0].kind == source->kind; });
      (kind == kinds.end() ? kinds.emplace_back() : *kind).push_back(std::move(*source));
    }
    return kinds;
  }

  void ReadDestinations(const std::vector<std::vector<Inflow>>& kinds, Pipeline& pipeline) {
    const Upstream upstream{std::ranges::any_of(kinds, [](auto& sources) { return sources[0].repeats; })};
    const auto read = [&](const Settings& connector, const std::string& id) {
      std::optional<Outflow> destination = ReadDestination(connector, id, upstream, context_);
      if (destination && destination->is_exclusive && kinds.size() > 1) {
        connector.Refuse("plugin", "sources of different kinds commit apart, so they cannot append to one file",
                         "give each a pipeline and a file of its own");
      }
      return destination;
    };
    for (const Settings& connector : ConnectorsOfType("destination")) {
      std::vector<Processor> processors = ReadProcessors(connector, IdOf(connector), context_);
      std::optional<Outflow> destination = read(connector, IdOf(connector));
      if (destination) pipeline.destinations.emplace_back(std::move(*destination)).processors = std::move(processors);
    }
    const Settings queue = pipeline_.Section("dead-letter-queue");
    if (queue.Has("plugin") || queue.Has("settings")) pipeline.dead_letters = read(queue, id_ + "/dead-letter-queue");
    if (queue.Integer("window-size") > queue.Integer("window-nack-threshold")) {
      Warn(queue, "window-size", "rejected records are kept in rejects/, and no number of them stops the pipeline");
    }
  }

  void RefuseLoops(const Flow& flow) const {
    for (const Node& node : flow.nodes) {
      const auto* sink = std::get_if<SinkPlan>(&node.plan);
      if (sink == nullptr || sink->folders.empty()) continue;
      const Location& folder = sink->folders[0];
      const std::string place = (sink->file_name.empty() ? folder : folder / sink->file_name).Uri();
      if (std::ranges::count(flow.source.folders, place, &Location::Uri) == 0) continue;
      pipeline_.Refuse("id", fmt::format("{} would read what it writes to {}", id_, place), "write somewhere else");
    }
  }

  const Settings& pipeline_;
  Context& context_;
  const std::string id_;
  const std::vector<Settings> connectors_;
};

}  // namespace
}  // namespace conduit

bool IsConduitConfig(const ConfigFile& file) {
  static const Regex kAtTheTop(R"((?m)^\x{FEFF}?["']?pipelines["']?[ \t]*:)");
  if (file.text.find("pipelines") == std::string::npos) return false;
  Problems ignored;
  return kAtTheTop.Search(file.text) || ParseYamlAsWritten(file, ignored).Find("pipelines") != nullptr;
}

std::vector<Flow> LoadConduitPipelines(const ConfigFile& file, Locator& locator, const Stop& stop, Problems& problems) {
  conduit::Context context{locator, stop, problems};
  std::vector<Flow> flows;
  std::set<std::string> ids;
  for (ConfigNode& document : conduit::ReadDocuments(file, problems)) {
    std::erase_if(document.children, [](const ConfigNode& entry) { return entry.key.starts_with("x-"); });  // Anchors.
    const Settings top(conduit::FileSpec(), std::move(document), problems);
    for (const Settings& pipeline : conduit::ReadItems(top, "pipelines", conduit::PipelineSpec())) {
      if (pipeline.Has("id") && !ids.insert(pipeline.Text("id")).second) {
        pipeline.Refuse("id", "another pipeline has this id");
      }
      if (pipeline.Text("status") == "stopped") {
        LogInfo("the pipeline {} has the status stopped, so it is left out", pipeline.Text("id"));
        continue;
      }
      std::ranges::move(conduit::Translator(pipeline, context).Translate(), std::back_inserter(flows));
    }
  }
  return flows;
}

}  // namespace millrace
