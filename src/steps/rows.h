#pragma once

// What many steps do with their rows.

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "engine/step.h"

namespace millrace {

// Rejects these rows, which ascend, and takes them out of the selection.
void RejectRows(Batch& batch, std::span<const RowError> errors, Outlet& out);

// The same for a sink: adds them to `refused`, with the option that is at fault before each reason.
void RefuseRows(Batch& batch, std::string_view option, std::span<const RowError> errors,
                std::vector<RowError>& refused);

// An error for each record that is not an object. `user` is what needs one.
std::vector<RowError> NonObjects(const Batch& batch, std::string_view user);

// Adds the rows of `more` that `errors` lacks. Both ascend.
void MergeErrors(std::vector<RowError>& errors, const std::vector<RowError>& more);

// A new batch with one column, of these whole records.
Batch& BatchOf(std::span<const Cell> records, std::span<const Origin> origins, Outlet& out);

// The plan of a step that is ready to run: each worker gets a copy.
template <typename Prototype>
StepPlan PlanCopiesOf(Prototype step) {
  return {.make = [step = std::move(step)] { return std::make_unique<Prototype>(step); }};
}

}  // namespace millrace
