#include "expr/node.h"

#include <algorithm>

#include "base/text.h"
#include "data/selection.h"

namespace millrace::expr {

Evaluation::Evaluation(const Batch& batch, const RecordContext& context, std::vector<RowError>& errors)
    : batch_(batch), context_(context), errors_(errors) {
  errors_.clear();
}

Column Evaluation::Repeat(Cell cell) const {
  Cell* kept = arena().AllocateArray<Cell>(1);
  *kept = cell;
  return Column::Repeating(kept);
}

const Cell* Evaluation::Field(const FieldName& name) {
  const auto found = std::ranges::find(fields_, name.text(), &Batch::Column::name);
  if (found != fields_.end()) return found->cells;
  fields_.push_back({name.text(), name.Read(batch_, context_)});
  return fields_.back().cells;
}

void Evaluation::SortErrors() { KeepFirstErrors(errors_); }

Node::Node(Type type, Nodes operands) : type_(type), operands_(std::move(operands)) {
  for (const NodePtr& operand : operands_) {
    depth_ = std::max(depth_, operand->depth_ + 1);
    weight_ += operand->constant() != nullptr ? 0 : operand->weight_;
  }
}

void Node::KeepTrue(Evaluation& run, std::vector<Row>& rows) const {
  const Column values = Evaluate(run, rows);
  KeepIf(run, rows, [values](Row row) { return ToTruth(values[row]).value_or(false); });
}

std::optional<bool> Node::TruthOf(Evaluation& run, const Node& operand, Row row, Cell cell) {
  try {
    return ToTruth(cell);
  } catch (const Error& error) {
    operand.Fail(run, row, error);
    return std::nullopt;
  }
}

void Node::Fail(Evaluation& run, Row row, const Error& error) const {
  // Not the text of the expression, which may hold a secret.
  std::vector<std::string_view> names;
  CollectFields(names);
  run.errors().push_back({row, names.empty() ? error.Describe() : Join(names, ", ") + ": " + error.Describe()});
}

std::vector<Column> Node::EvaluateOperands(Evaluation& run, Rows rows) const {
  std::vector<Column> columns;
  columns.reserve(operands_.size());
  for (const NodePtr& operand : operands_) columns.push_back(operand->Evaluate(run, rows));
  return columns;
}

void Node::CollectFields(std::vector<std::string_view>& names) const {
  if (!field().empty() && std::ranges::find(names, field()) == names.end()) names.push_back(field());
  for (const NodePtr& operand : operands_) operand->CollectFields(names);
}

Cell EvaluateOnce(const Node& root, const Batch& record, const FileFacts& file) {
  const FileContext context(file);
  std::vector<RowError> errors;
  Evaluation run(record, context, errors);
  const Cell cell = root.Evaluate(run, record.selection())[0];
  if (!errors.empty()) throw Error(Fault::kBadRecord, errors.front().reason);
  return cell;
}

}  // namespace millrace::expr
