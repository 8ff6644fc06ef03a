#pragma once

#include <memory>
#include <string>
#include <vector>

#include "config/node.h"
#include "data/batch.h"
#include "expr/context.h"

namespace millrace {

namespace expr {
class Node;
}

// An expression in SQL's syntax (docs/expressions.md), compiled once and run a column at a time. It touches only the
// selected rows and the fields that it names. Cheap to copy, and thread-safe.
class Expression {
 public:
  Expression();  // Null for every row.

  // A scalar is the text of an expression; a map or a list builds an object or an array from the expressions in it.
  // A mistake goes to `problems`, placed at its byte, and the result is then still safe to hold.
  static Expression Compile(const ConfigNode& source, Problems& problems);

  // The same, and also refuses what can never be true or false.
  static Expression CompileCondition(const ConfigNode& source, Problems& problems);

  const std::string& text() const { return text_; }  // As written.

  // Returns cells indexed by row, set for the selected rows. They live in the batch, in its arena or in this
  // expression, and are absent only where the expression is a field that the record lacks.
  //
  // `errors` is replaced by the rows that have no result, ascending and once each. Their cells are set, but mean
  // nothing.
  const Cell* Evaluate(const Batch& batch, const RecordContext& context, std::vector<RowError>& errors) const;

  // Keeps in the selection only the rows for which it is true. The rows in `errors` are taken out too.
  void Filter(Batch& batch, const RecordContext& context, std::vector<RowError>& errors) const;

 private:
  std::shared_ptr<const expr::Node> root_;
  std::string text_;
};

}  // namespace millrace
