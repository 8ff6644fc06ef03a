#pragma once

#include <string>
#include <variant>
#include <vector>

#include "config/node.h"
#include "expr/expression.h"
#include "steps/field_path.h"

namespace millrace {

// Where names are expected, YAML reads "a, b" as one name and {a, b} as a map without values.
void RefuseListWithoutBrackets(const ConfigNode& names, Problems& problems);

// Named values taken from each record. A flow writes them as a field's name, a map from names to expressions, or a list
// of either: [order_id, {total: quantity * unit_price}]. Cheap to copy, and thread-safe.
class Projection {
 public:
  // A mistake goes to `problems`. A null node gives no values.
  Projection(const ConfigNode& source, Problems& problems);

  const std::vector<std::string>& names() const { return names_; }
  bool IsField(size_t index) const { return std::holds_alternative<FieldPath>(sources_[index]); }  // Not computed.

  // A column for each name, in which no cell is absent. `errors` is as in Expression::Evaluate.
  std::vector<Batch::Column> Evaluate(const Batch& batch, const RecordContext& context,
                                      std::vector<RowError>& errors) const;

 private:
  using Source = std::variant<FieldPath, Expression>;

  void Read(const ConfigNode& item, Problems& problems);
  void Add(const std::string& name, const Place& place, Source source, Problems& problems);

  std::vector<std::string> names_;
  std::vector<Source> sources_;
};

}  // namespace millrace
