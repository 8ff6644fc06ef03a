#include "dialects/native/chain.h"

#include <fmt/core.h>

#include "base/text.h"
#include "dialects/camel/step.h"
#include "dialects/gingester/step.h"
#include "sinks/catalog.h"
#include "sinks/file.h"
#include "steps/catalog.h"

namespace millrace {

using Type = ConfigNode::Type;

const std::vector<const StepComponent*>& NativeSteps() {
  static const std::vector<const StepComponent*> steps = [] {
    std::vector<const StepComponent*> all = StepCatalog();
    all.push_back(&CamelComponent());
    all.push_back(&GingesterComponent());
    return all;
  }();
  return steps;
}

const Spec& ChainSpec() {
  static const Spec spec{
      .name = "branch",
      .summary = "A route's branch, a step's `on_error`, `on_complete` and `on_failure` all have this shape.",
      .options = {{"steps", OptionType::kList, "As in a flow."}, {"sink", OptionType::kAny, "As in a flow."}},
      .shorthand = "steps",
      .example = "on_complete: {steps: [select: [file, delivered]], sink: {file: audit.csv}}",
  };
  return spec;
}

Links ChainBuilder::Build(const Settings& chain, Sink sink) {
  Links entry;
  std::optional<BuiltStep> last;
  const auto link = [&](Links next) { (last ? flow_.nodes[last->node].branches[0] : entry) = std::move(next); };
  const auto refuse_if_unreachable = [&](const Place& place) {
    if (!last || !last->takes_all) return;
    problems_.Add(place, fmt::format("no record gets here: {} takes them all", flow_.nodes[last->node].name));
  };

  for (const ConfigNode& item : chain.Node("steps").children) {
    has_chunks_ = false;
    refuse_if_unreachable(item.place);
    if (const std::optional<BuiltStep> step = BuildStep(item)) {
      link({step->node});
      last = step;
    }
  }
  if (chain.Has("sink")) {
    refuse_if_unreachable(chain.Node("sink").place);
    link(BuildSinks(chain.Node("sink")));
  } else if (sink == Sink::kRequired && !(last && last->takes_all)) {
    problems_.Add(chain.place(), "these records have nowhere to go: sink is missing", "add sink: {file: out.jsonl}");
  }
  has_chunks_ = false;
  return entry;
}

std::optional<ChainBuilder::BuiltStep> ChainBuilder::BuildStep(const ConfigNode& item) {
  const ConfigNode bare{.place = item.place, .key = item.text, .key_place = item.place};  // As in "- log".
  const ConfigNode* entry = item.type == Type::kScalar ? &bare : nullptr;
  for (const ConfigNode& child : item.children) {
    if (item.type != Type::kMap || child.key == "name" || child.key == "on_error") continue;
    if (entry == nullptr) {
      entry = &child;
    } else {
      problems_.Add(child.key_place, fmt::format("{} stands beside the step {}", Quoted(child.key), entry->key),
                    "indent it further if it is an option, or put a dash before it if it is the next step");
    }
  }
  if (entry == nullptr) {
    problems_.Add(item.place, "this is not a step", "write one as in \"- filter: paid\"");
    return std::nullopt;
  }
  const StepComponent* component = Find(NativeSteps(), *entry, "step");
  if (component == nullptr) return std::nullopt;

  BuildContext context = ContextFor(entry->key, item.Find("name"));
  const NodeId node = flow_.Add(context.name, component->build(Settings(component->spec, *entry, problems_), context));
  for (const ConfigNode& branch : context.branches) {
    Links links = Build(Settings(ChainSpec(), branch, problems_), Sink::kRequired);
    flow_.nodes[node].branches.push_back(std::move(links));
  }
  if (const ConfigNode* handler = item.Find("on_error")) {
    Links links = Build(Settings(ChainSpec(), *handler, problems_), Sink::kOptional);
    flow_.nodes[node].on_error = std::move(links);
  }
  return BuiltStep{node, context.takes_all};
}

Links ChainBuilder::BuildSinks(const ConfigNode& sinks) {
  if (sinks.type == Type::kScalar) return {BuildSink(FileSinkComponent(), sinks, nullptr)};
  if (sinks.Find("steps") != nullptr || sinks.Find("sink") != nullptr) {
    const bool had_chunks = has_chunks_;
    Links links = Build(Settings(ChainSpec(), sinks, problems_), Sink::kRequired);
    has_chunks_ = had_chunks;
    return links;
  }
  const size_t problems_before = problems_.size();
  Links links;
  for (const ConfigNode& child : sinks.children) {
    if (sinks.type == Type::kList) {
      for (const NodeId node : BuildSinks(child)) links.push_back(node);
    } else if (child.key != "name") {
      const SinkComponent* component = Find(SinkCatalog(), child, "sink");
      if (component != nullptr) links.push_back(BuildSink(*component, child, sinks.Find("name")));
    }
  }
  if (links.empty() && problems_.size() == problems_before) {
    problems_.Add(sinks.place, "this names no sink", "write one as in {file: out.jsonl}");
  }
  return links;
}

NodeId ChainBuilder::BuildSink(const SinkComponent& component, const ConfigNode& settings, const ConfigNode* name) {
  const size_t problems_before = problems_.size();
  BuildContext context = ContextFor(component.spec.name, name);
  SinkPlan plan = component.build(Settings(component.spec, settings, problems_), context);
  if (problems_.size() == problems_before && !plan.folders.empty()) {
    const std::string file = (plan.folders[0] / plan.file_name).Uri();
    if (!files_.insert(file).second) {
      problems_.Add(settings.place, fmt::format("another sink already writes {}", file), "give each its own file");
    }
  }
  return flow_.Add(context.name, std::move(plan));
}

template <typename Component>
const Component* ChainBuilder::Find(const std::vector<const Component*>& catalog, const ConfigNode& entry,
                                    std::string_view what) {
  std::vector<std::string_view> known;
  for (const Component* component : catalog) {
    if (component->spec.name == entry.key) return component;
    known.push_back(component->spec.name);
  }
  problems_.Add(entry.key_place, fmt::format("there is no {} {}", what, Quoted(entry.key)),
                SuggestName(entry.key, known));
  return nullptr;
}

BuildContext ChainBuilder::ContextFor(std::string_view kind, const ConfigNode* name) {
  std::string chosen = name != nullptr ? name->text : std::string(kind);
  if (name != nullptr && (chosen.empty() || names_.contains(chosen))) {
    problems_.Add(name->place, "each step and sink needs a name of its own");
  }
  for (int number = 2; !names_.insert(chosen).second; ++number) chosen = fmt::format("{}#{}", kind, number);
  return {.locator = locator_,
          .stop = stop_,
          .name = std::move(chosen),
          .whole_files = flow_.whole_files,
          .follows = flow_.source.follow.has_value(),
          .gets_chunks = has_chunks_,
          .types = flow_.read.types};
}

}  // namespace millrace
