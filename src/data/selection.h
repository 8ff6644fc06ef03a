#pragma once

#include <span>
#include <vector>

#include "data/batch.h"

namespace millrace {

// Takes `gone` out of `rows`. Both ascend; `gone` may name rows that are not there.
void Deselect(std::vector<Row>& rows, std::span<const Row> gone);
void Deselect(std::vector<Row>& rows, std::span<const RowError> gone);

// Leaves the rows ascending, each with the first of its errors.
void KeepFirstErrors(std::vector<RowError>& errors);

}  // namespace millrace
