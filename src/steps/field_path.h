#pragma once

#include <string>
#include <vector>

#include "expr/field.h"

namespace millrace {

// A field that a step reads or edits, in any letter case. A name with dots, such as "customer.city", leads into nested
// objects, except in a record that has a field of that very name. Cheap to copy, and thread-safe.
class FieldPath {
 public:
  explicit FieldPath(const std::string& name);

  const std::string& text() const { return expected_.text(); }

  // As FieldName::Read.
  const Cell* Read(const Batch& batch, const RecordContext& context) const;

  // Makes the objects on the way. Adds to `errors` the rows in which something else stands in their place.
  void Set(Batch& batch, const Cell* cells, const RecordContext& context, std::vector<RowError>& errors) const;

  void Drop(Batch& batch, const RecordContext& context) const;

 private:
  FieldName expected_;
  FieldName optional_;
  FieldName outer_;                 // Up to the first dot.
  std::vector<std::string> inner_;  // The rest, if the name is a path.
};

}  // namespace millrace
