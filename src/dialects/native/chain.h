#pragma once

#include <set>
#include <string>

#include "engine/component.h"
#include "engine/flow.h"

namespace millrace {

// Those of steps/catalog.h, and those that a dialect offers.
const std::vector<const StepComponent*>& NativeSteps();

// Steps and then a sink: what a branch, a handler and a hook are.
const Spec& ChainSpec();

// Adds the nodes that chains describe to a flow.
class ChainBuilder {
 public:
  enum class Sink { kRequired, kOptional };

  ChainBuilder(Flow& flow, Locator& locator, const Stop& stop, Problems& problems)
      : flow_(flow), locator_(locator), stop_(stop), problems_(problems) {}

  // `chain` is of any spec that has `steps` and `sink`. Returns where its records enter. The flow's own comes first.
  Links Build(const Settings& chain, Sink sink);

 private:
  struct BuiltStep {
    NodeId node;
    bool takes_all;
  };

  std::optional<BuiltStep> BuildStep(const ConfigNode& item);
  Links BuildSinks(const ConfigNode& sinks);
  NodeId BuildSink(const SinkComponent& component, const ConfigNode& settings, const ConfigNode* name);

  template <typename Component>
  const Component* Find(const std::vector<const Component*>& catalog, const ConfigNode& entry, std::string_view what);
  BuildContext ContextFor(std::string_view kind, const ConfigNode* name);

  Flow& flow_;
  Locator& locator_;
  const Stop& stop_;
  Problems& problems_;
  bool has_chunks_ = flow_.read.format == InputFormat::kBytes;  // At the place that is being built.
  std::set<std::string> names_;
  std::set<std::string> files_;  // That sinks write to.
};

}  // namespace millrace
