#pragma once

// The steps that need nothing but their records (docs/steps.md). Each is in the file of its name.

#include "engine/component.h"

namespace millrace {

const StepComponent& FilterComponent();
const StepComponent& SetComponent();
const StepComponent& SelectComponent();
const StepComponent& DropComponent();
const StepComponent& RenameComponent();
const StepComponent& ValidateComponent();
const StepComponent& ExplodeComponent();
const StepComponent& ChunkComponent();
const StepComponent& LookupComponent();
const StepComponent& DedupeComponent();
const StepComponent& AggregateComponent();
const StepComponent& GroupComponent();
const StepComponent& RouteComponent();
const StepComponent& LogComponent();

}  // namespace millrace
