#pragma once

#include <string>
#include <vector>

#include "base/stop.h"
#include "config/spec.h"
#include "engine/sink.h"
#include "engine/step.h"
#include "format/type_rule.h"
#include "storage/locator.h"

namespace millrace {

// What a component can use while it is being built. Both references outlive the flow.
struct BuildContext {
  Locator& locator;
  const Stop& stop;
  std::string name;             // Of this node: unique in the flow, and the same in every run.
  bool whole_files = false;     // `commit: file`.
  bool follows = false;         // Files grow, and each stretch of one is a scope of its own.
  bool gets_chunks = false;     // Its records are the input's bytes, which no step has touched.
  std::vector<TypeRule> types;  // Those of `read`.

  // A step with branches adds each one's `steps` and `sink` here, as an entry keyed by the branch's name. The first is
  // branch 1 of Outlet::Emit.
  std::vector<ConfigNode> branches;

  bool takes_all = false;  // A step sets this if it never emits on the main line.
};

// A kind of step or sink that a flow can name. `build` reports mistakes to the settings' problems, and touches no data.
template <typename Plan>
struct Component {
  Spec spec;
  Plan (*build)(const Settings& settings, BuildContext& context);
};

using StepComponent = Component<StepPlan>;
using SinkComponent = Component<SinkPlan>;

}  // namespace millrace
