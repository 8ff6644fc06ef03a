#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "data/batch.h"
#include "expr/context.h"
#include "expr/conversion.h"
#include "expr/field.h"

namespace millrace::expr {

class Node;
using NodePtr = std::shared_ptr<const Node>;
using Nodes = std::vector<NodePtr>;
using Rows = std::span<const Row>;  // Ascending.

// The values of a node: a cell for each row, or one for all.
class Column {
 public:
  explicit Column(const Cell* cells) : cells_(cells) {}
  static Column Repeating(const Cell* cell) { return {cell, 0}; }

  const Cell& operator[](Row row) const { return cells_[row & mask_]; }
  bool repeats() const { return mask_ == 0; }

 private:
  Column(const Cell* cells, Row mask) : cells_(cells), mask_(mask) {}

  const Cell* cells_;
  Row mask_ = ~Row{0};
};

// One run of a tree over one batch. A row that fails is noted in `errors` and goes on as null.
class Evaluation {
 public:
  // Empties `errors`.
  Evaluation(const Batch& batch, const RecordContext& context, std::vector<RowError>& errors);

  const Batch& batch() const { return batch_; }
  const RecordContext& context() const { return context_; }
  Arena& arena() const { return batch_.arena(); }
  std::vector<RowError>& errors() const { return errors_; }

  Cell* NewCells() const { return arena().AllocateArray<Cell>(batch_.rows()); }
  Column Repeat(Cell cell) const;

  // Finds each field once, however often the tree names it.
  const Cell* Field(const FieldName& name);

  // Leaves the first error of each row, in the order of the rows.
  void SortErrors();

 private:
  const Batch& batch_;
  const RecordContext& context_;
  std::vector<RowError>& errors_;
  std::vector<Batch::Column> fields_;
};

// A part of a compiled expression. Never changed once made.
class Node {
 public:
  Node(Type type, Nodes operands);
  virtual ~Node() = default;

  // Only the cells of `rows` are set.
  virtual Column Evaluate(Evaluation& run, Rows rows) const = 0;

  // Takes out of `rows` those for which it is not true.
  virtual void KeepTrue(Evaluation& run, std::vector<Row>& rows) const;

  virtual const Cell* constant() const { return nullptr; }

  Type type() const { return type_; }
  const Nodes& operands() const { return operands_; }
  size_t depth() const { return depth_; }
  size_t weight() const { return weight_; }  // How many nodes run when it does, constants aside.

  // The value of `operand` as a truth, noting a row whose value is none as failed.
  static std::optional<bool> TruthOf(Evaluation& run, const Node& operand, Row row, Cell cell);

 protected:
  // The field that it reads, if that is all it does.
  virtual std::string_view field() const { return {}; }

  // Notes why a row failed, naming the fields that went into this node.
  void Fail(Evaluation& run, Row row, const Error& error) const;

  // The cells of `compute(row)`, which may throw an Error.
  template <typename Compute>
  Cell* CellsOf(Evaluation& run, Rows rows, Compute compute) const {
    Cell* cells = run.NewCells();
    for (const Row row : rows) {
      try {
        cells[row] = compute(row);
      } catch (const Error& error) {
        cells[row] = Cell::Null();
        Fail(run, row, error);
      }
    }
    return cells;
  }

  template <typename Compute>
  Column ForEach(Evaluation& run, Rows rows, Compute compute) const {
    return Column(CellsOf(run, rows, compute));
  }

  // Keeps the rows that pass `test`, which may throw an Error. It does not branch on the outcome.
  template <typename Test>
  void KeepIf(Evaluation& run, std::vector<Row>& rows, Test test) const {
    Row* kept = rows.data();
    for (const Row row : rows) {
      try {
        *kept = row;
        kept += static_cast<size_t>(test(row));
      } catch (const Error& error) {
        Fail(run, row, error);
      }
    }
    rows.resize(kept - rows.data());
  }

  std::vector<Column> EvaluateOperands(Evaluation& run, Rows rows) const;

 private:
  void CollectFields(std::vector<std::string_view>& names) const;

  Type type_;
  Nodes operands_;
  size_t depth_ = 1;
  size_t weight_ = 1;
};

// The cell of a tree that reads no field but those in `record`, which has one row. Throws Fault::kBadRecord.
Cell EvaluateOnce(const Node& root, const Batch& record, const FileFacts& file);

}  // namespace millrace::expr
