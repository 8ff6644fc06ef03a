#pragma once

#include <memory>

#include "dialects/camel/program.h"
#include "engine/component.h"

namespace millrace {

// The `camel` step of native flows.
const StepComponent& CamelComponent();

// The step that stands for NiFi's processor. It takes FlowFile v3 packages, and emits one for each.
StepPlan PlanCamelProcessor(std::shared_ptr<const camel::Program> program);

}  // namespace millrace
