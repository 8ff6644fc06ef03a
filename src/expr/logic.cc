#include <algorithm>

#include "data/selection.h"
#include "expr/operators.h"

namespace millrace::expr {
namespace {

// AND or OR. One operand with the deciding value settles a row; failing that, one that is null makes it null.
class Junction final : public Node {
 public:
  Junction(bool decides, Nodes conditions) : Node(Type::kBoolean, std::move(conditions)), decides_(decides) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    Cell* cells = run.NewCells();
    for (const Row row : rows) cells[row] = Cell::Boolean(!decides_);
    std::vector<Row> open(rows.begin(), rows.end());
    for (const NodePtr& condition : operands()) {
      if (open.empty()) break;
      const Column values = condition->Evaluate(run, open);
      KeepIf(run, open, [&](Row row) {
        const std::optional<bool> truth = TruthOf(run, *condition, row, values[row]);
        if (truth != !decides_) cells[row] = truth ? Cell::Boolean(decides_) : Cell::Null();
        return truth != decides_;
      });
    }
    return Column(cells);
  }

  void KeepTrue(Evaluation& run, std::vector<Row>& rows) const override {
    if (decides_) return Node::KeepTrue(run, rows);
    for (const NodePtr& condition : operands()) {
      if (!rows.empty()) condition->KeepTrue(run, rows);
    }
  }

 private:
  bool decides_;
};

class Not final : public Node {
 public:
  explicit Not(NodePtr condition) : Node(Type::kBoolean, {std::move(condition)}) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    const Column values = operands()[0]->Evaluate(run, rows);
    return ForEach(run, rows, [&](Row row) {
      const std::optional<bool> truth = ToTruth(values[row]);
      return truth ? Cell::Boolean(!*truth) : Cell::Null();
    });
  }
};

class IsNull final : public Node {
 public:
  explicit IsNull(NodePtr value) : Node(Type::kBoolean, {std::move(value)}) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    const Column values = operands()[0]->Evaluate(run, rows);
    return ForEach(run, rows, [&](Row row) { return Cell::Boolean(values[row].is_null()); });
  }
};

class Case final : public Node {
 public:
  Case(Type type, Nodes parts) : Node(type, std::move(parts)) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    Cell* cells = run.NewCells();
    std::vector<Row> open(rows.begin(), rows.end());
    std::vector<Row> taken;
    for (size_t i = 0; !open.empty(); i += 2) {
      const bool is_else = i + 1 == operands().size();
      taken = open;
      if (!is_else) operands()[i]->KeepTrue(run, taken);
      if (taken.empty()) continue;
      const Column results = operands()[is_else ? i : i + 1]->Evaluate(run, taken);
      for (const Row row : taken) cells[row] = results[row].is_null() ? Cell::Null() : results[row];
      Deselect(open, taken);
    }
    return Column(cells);
  }
};

class Coalesce final : public Node {
 public:
  Coalesce(Type type, Nodes values) : Node(type, std::move(values)) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    Cell* cells = run.NewCells();
    std::vector<Row> open(rows.begin(), rows.end());
    for (const NodePtr& operand : operands()) {
      if (open.empty()) break;
      const Column values = operand->Evaluate(run, open);
      KeepIf(run, open, [&](Row row) {
        cells[row] = values[row].is_null() ? Cell::Null() : values[row];
        return values[row].is_null();
      });
    }
    return Column(cells);
  }
};

class Try final : public Node {
 public:
  explicit Try(const NodePtr& value) : Node(value->type(), {value}) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    const size_t earlier = run.errors().size();
    const Column values = operands()[0]->Evaluate(run, rows);
    Cell* cells = run.NewCells();
    for (const Row row : rows) cells[row] = values[row];
    for (; run.errors().size() > earlier; run.errors().pop_back()) cells[run.errors().back().row] = Cell::Null();
    return Column(cells);
  }
};

}  // namespace

NodePtr MakeAnd(Nodes conditions) { return std::make_shared<Junction>(false, std::move(conditions)); }

NodePtr MakeOr(Nodes conditions) { return std::make_shared<Junction>(true, std::move(conditions)); }

NodePtr MakeNot(NodePtr condition) { return std::make_shared<Not>(std::move(condition)); }

NodePtr MakeIsNull(NodePtr value) { return std::make_shared<IsNull>(std::move(value)); }

NodePtr MakeCase(Nodes parts) {
  Nodes results{parts.back()};
  for (size_t i = 1; i < parts.size(); i += 2) results.push_back(parts[i]);
  return std::make_shared<Case>(CommonType(results), std::move(parts));
}

NodePtr MakeCoalesce(Nodes values) {
  const Type type = CommonType(values);
  return std::make_shared<Coalesce>(type, std::move(values));
}

NodePtr MakeTry(const NodePtr& value) { return std::make_shared<Try>(value); }

Type CommonType(const Nodes& values) {
  std::optional<Type> common;
  for (const NodePtr& value : values) {
    if (value->constant() != nullptr && value->constant()->is_null()) continue;
    if (common.value_or(value->type()) != value->type()) return Type::kAny;
    common = value->type();
  }
  return common.value_or(Type::kAny);
}

}  // namespace millrace::expr
