#pragma once

// What the steps that add the fields of a row from elsewhere have in common.

#include <string_view>

#include "engine/step.h"
#include "expr/field.h"

namespace millrace {

// What becomes of a record for which there is no row: the option `missing`.
enum class Missing { kReject, kKeep, kDrop };

inline Missing MissingNamed(std::string_view choice) {
  if (choice == "keep") return Missing::kKeep;
  return choice == "drop" ? Missing::kDrop : Missing::kReject;
}

// Sets `field` to what `found` gives for each selected row. Where that is nothing, the record keeps its own value, or
// gets null.
template <typename Found>
void SetFoundField(const FieldName& field, Batch& batch, Outlet& out, Found found) {
  field.Respell(batch, out);
  const Cell* own = AbsentAsNull(batch, batch.Field(field.text()));
  Cell* cells = out.arena().AllocateArray<Cell>(batch.rows());
  for (const Row row : batch.selection()) cells[row] = found(row).value_or(own[row]);
  batch.Set(out.arena().Copy(field.text()), cells);
}

}  // namespace millrace
