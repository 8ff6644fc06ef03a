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
enum class Collation;
}  // namespace expr

struct AggregateCall;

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

  // The same, for an expression over a group of records, such as "round(sum(total) / count(), 2)". Each aggregate call
  // in it is added to `calls`. The result reads their results, and the fields in `keys`, as fields.
  static Expression CompileOverGroup(const ConfigNode& source, const std::vector<std::string>& keys,
                                     std::vector<AggregateCall>& calls, Problems& problems);

  const std::string& text() const { return text_; }    // As written.
  const std::string& field() const { return field_; }  // The name of a field, if the expression is no more than that.
  expr::Collation collation() const;                   // For putting its values in order.

  // Returns cells indexed by row, set for the selected rows. They live in the batch, in its arena or in this
  // expression, and are absent only where the expression is a field that the record lacks.
  //
  // `errors` is replaced by the rows that have no result, ascending and once each. Their cells are set, but mean
  // nothing.
  const Cell* Evaluate(const Batch& batch, const RecordContext& context, std::vector<RowError>& errors) const;

  // Keeps in the selection only the rows for which it is true. The rows in `errors` are taken out too.
  void Filter(Batch& batch, const RecordContext& context, std::vector<RowError>& errors) const;

 private:
  class Compiler;

  std::shared_ptr<const expr::Node> root_;
  std::string text_;
  std::string field_;
};

struct AggregateCall {
  enum class Function { kCount, kSum, kAverage, kMin, kMax, kFirst, kLast };

  Function function;
  Expression argument;  // Always true in count().
  std::string result;   // The field under which its result is expected.
};

}  // namespace millrace
