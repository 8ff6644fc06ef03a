#include "data/selection.h"

#include <algorithm>

namespace millrace {
namespace {

Row RowOf(Row row) { return row; }
Row RowOf(const RowError& error) { return error.row; }

template <typename Item>
void Subtract(std::vector<Row>& rows, std::span<const Item> gone) {
  if (gone.empty()) return;
  size_t kept = 0;
  for (const Row row : rows) {
    while (!gone.empty() && RowOf(gone.front()) < row) gone = gone.subspan(1);
    if (gone.empty() || RowOf(gone.front()) != row) rows[kept++] = row;
  }
  rows.resize(kept);
}

}  // namespace

void Deselect(std::vector<Row>& rows, std::span<const Row> gone) { Subtract(rows, gone); }

void Deselect(std::vector<Row>& rows, std::span<const RowError> gone) { Subtract(rows, gone); }

void KeepFirstErrors(std::vector<RowError>& errors) {
  std::ranges::stable_sort(errors, {}, &RowError::row);
  errors.erase(std::ranges::unique(errors, {}, &RowError::row).begin(), errors.end());
}

}  // namespace millrace
