#pragma once

#include <span>
#include <vector>

#include "data/batch.h"

namespace millrace {

// Takes `gone` out of `rows`. Both ascend; `gone` may name rows that are not there.
void Deselect(std::vector<Row>& rows, std::span<const Row> gone);
void Deselect(std::vector<Row>& rows, std::span<const RowError> gone);

}  // namespace millrace
