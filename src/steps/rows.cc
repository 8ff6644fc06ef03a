#include "steps/rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "data/selection.h"

namespace millrace {

void RejectRows(Batch& batch, std::span<const RowError> errors, Outlet& out) {
  for (const RowError& error : errors) out.Reject(batch, error.row, error.reason);
  Deselect(batch.selection(), errors);
}

void RefuseRows(Batch& batch, std::string_view option, std::span<const RowError> errors,
                std::vector<RowError>& refused) {
  for (const RowError& error : errors) refused.push_back({error.row, fmt::format("{}: {}", option, error.reason)});
  Deselect(batch.selection(), errors);
}

std::vector<RowError> NonObjects(const Batch& batch, std::string_view user) {
  std::vector<RowError> errors;
  if (batch.shape() == Batch::Shape::kObject) return errors;
  const Error error(Fault::kBadRecord, fmt::format("{} needs a record with named fields", user),
                    "name them first, as in select: {line: $} or select: {id: '$[0]'}");
  for (const Row row : batch.selection()) {
    if (!batch.IsObject(row)) errors.push_back({row, error.Describe()});
  }
  return errors;
}

void MergeErrors(std::vector<RowError>& errors, const std::vector<RowError>& more) {
  if (more.empty()) return;
  errors.insert(errors.end(), more.begin(), more.end());
  std::ranges::stable_sort(errors, {}, &RowError::row);
  errors.erase(std::ranges::unique(errors, {}, &RowError::row).begin(), errors.end());
}

Batch& BatchOf(std::span<const Cell> records, std::span<const Origin> origins, Outlet& out) {
  Batch& batch = out.NewBatch(Batch::Shape::kWhole, records.size());
  std::ranges::copy(records, batch.AddColumn());
  auto* kept = out.arena().AllocateArray<Origin>(origins.size());
  std::ranges::copy(origins, kept);
  batch.set_origins(kept);
  return batch;
}

}  // namespace millrace
