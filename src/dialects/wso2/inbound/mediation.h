#pragma once

#include "dialects/wso2/inbound/inbound.h"
#include "engine/step.h"

namespace millrace::wso2 {

struct Mediation {
  ConfigNode sequence;
  bool replies = false;         // It emits each final body, as the fields `body` and `is_json`.
  bool keeps_failures = false;  // If not, a server's outage pauses the flow, since failing the message would lose it.
};

// The step that runs the endpoint's sequence on each unit. Mistakes in the sequence go to `checker`.
StepPlan PlanMediation(const Inbound& inbound, const Mediation& mediation, Compiler& checker);

}  // namespace millrace::wso2
