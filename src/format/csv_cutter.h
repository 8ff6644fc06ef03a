#pragma once

// The vector loops that cut CSV rows into cells. Like those of scan.h, they leave a row with a stray quote to ScanRow.

#include <span>
#include <vector>

#include "data/batch.h"
#include "format/block.h"
#include "format/csv_row.h"

namespace millrace {

// What CutRows left to do, ascending.
struct UncutRows {
  std::vector<Row> escaped;    // Cut, but quotes inside cells are still doubled.
  std::vector<Row> irregular;  // For ScanRow, be it only for the wrong count of cells. Their cells mean nothing.
};

// Cuts each of `rows` into one text cell for each column.
void CutRows(const Block& block, std::span<const Row> rows, const CsvDialect& dialect, std::span<Cell* const> columns,
             UncutRows& left);

}  // namespace millrace
