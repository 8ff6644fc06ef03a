#include "expr/operators.h"

#include <algorithm>
#include <functional>

namespace millrace::expr {
namespace {

// A text such as '2025-03-04' is compared as the date that it is, so that the other side may spell it in any way.
Type TypeToCompare(const Node& node) {
  const Cell* value = node.constant();
  if (value == nullptr || value->kind != Kind::kText || value->size < 10 || value->data[4] != '-') return node.type();
  return ReadMoment(value->text()).verdict == MomentReading::Verdict::kRead ? Type::kTime : node.type();
}

template <typename Operation>
class Arithmetic final : public Node {
 public:
  explicit Arithmetic(Nodes operands) : Node(Type::kNumber, std::move(operands)) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    const Column left = operands()[0]->Evaluate(run, rows);
    const Column right = operands()[1]->Evaluate(run, rows);
    // Two short loops, since the processor overlaps several turns of each. It would take one long loop turn by turn.
    auto* const results = run.arena().AllocateArray<Decimal>(run.batch().rows());
    Cell* const cells = CellsOf(run, rows, [left, right, results](Row row) {
      const Cell& a = left[row];
      const Cell& b = right[row];
      if ((a.kind != Kind::kNumber || b.kind != Kind::kNumber) && (IsBlank(a) || IsBlank(b))) return Cell::Null();
      const Decimal first = ToNumber(a);
      results[row] = Operation()(first, ToNumber(b));
      return Cell{.kind = Kind::kNumber};
    });
    for (Arena& arena = run.arena(); const Row row : rows) {
      if (!cells[row].is_null()) cells[row] = NumberCell(results[row], arena);
    }
    return Column(cells);
  }
};

class Compared final : public Node {
 public:
  Compared(Comparison comparison, Nodes sides)
      : Node(Type::kBoolean, std::move(sides)),
        outcomes_(static_cast<unsigned>(comparison)),
        collation_(CollationFor(TypeToCompare(*operands()[0]), TypeToCompare(*operands()[1]),
                                comparison != Comparison::kEqual && comparison != Comparison::kNotEqual)) {
    const Cell* right = operands()[1]->constant();
    if (right != nullptr && right->kind == Kind::kNumber && collation_ != Collation::kTime) {
      bound_ = Decimal::Parse(right->text());
    }
  }

  Column Evaluate(Evaluation& run, Rows rows) const override {
    const std::vector<Column> sides = EvaluateOperands(run, rows);
    return ForEach(run, rows, [&](Row row) {
      const std::optional<bool> truth = Test(sides[0][row], sides[1], row);
      return truth ? Cell::Boolean(*truth) : Cell::Null();
    });
  }

  void KeepTrue(Evaluation& run, std::vector<Row>& rows) const override {
    const Column left = operands()[0]->Evaluate(run, rows);
    const Column right = operands()[1]->Evaluate(run, rows);
    KeepIf(run, rows, [this, left, right](Row row) { return Test(left[row], right, row).value_or(false); });
  }

 private:
  [[gnu::always_inline]] std::optional<bool> Test(const Cell& a, const Column& right, Row row) const {
    if (Decimal number; bound_ && Decimal::ParseShort(a.text(), number)) return Accepts(number.Compare(*bound_));
    const std::optional<int> order = Compare(a, right[row], collation_);
    return order ? std::optional(Accepts(*order)) : std::nullopt;
  }

  bool Accepts(int order) const { return (outcomes_ >> (order + 1) & 1) != 0; }

  unsigned outcomes_;
  Collation collation_;
  std::optional<Decimal> bound_;  // The right side, if it is a fixed number.
};

// A value against constants that are all numbers, or all text.
class InSorted final : public Node {
 public:
  InSorted(NodePtr value, Nodes options)
      : Node(Type::kBoolean, {std::move(value)}),
        options_(std::move(options)),
        collation_(CollationFor(operands()[0]->type(), options_[0]->type(), false)) {
    for (const NodePtr& option : options_) sorted_.push_back(*option->constant());
    std::ranges::sort(sorted_, [](Cell a, Cell b) { return *Compare(a, b, Collation::kLiteral) < 0; });
  }

  Column Evaluate(Evaluation& run, Rows rows) const override {
    const Column values = operands()[0]->Evaluate(run, rows);
    const bool numbers = sorted_[0].kind == Kind::kNumber;
    return ForEach(run, rows, [&](Row row) {
      const Cell value = values[row];
      if (numbers ? IsBlank(value) : value.is_null()) return Cell::Null();
      const auto below = [&](Cell option) { return Compare(option, value, collation_).value_or(-1) < 0; };
      const auto equal = [&](Cell option) { return Compare(option, value, collation_) == 0; };
      // A value that the options are converted to would have them in another order.
      if (value.kind == Kind::kBoolean || (!numbers && value.kind != Kind::kText)) {
        return Cell::Boolean(std::ranges::any_of(sorted_, equal));
      }
      const auto found = std::ranges::partition_point(sorted_, below);
      return Cell::Boolean(found != sorted_.end() && equal(*found));
    });
  }

 private:
  Nodes options_;  // They hold the text of `sorted_`.
  std::vector<Cell> sorted_;
  Collation collation_;
};

}  // namespace

NodePtr MakeArithmetic(char symbol, NodePtr left, NodePtr right) {
  Nodes operands{std::move(left), std::move(right)};
  switch (symbol) {
    case '+':
      return std::make_shared<Arithmetic<std::plus<>>>(std::move(operands));
    case '-':
      return std::make_shared<Arithmetic<std::minus<>>>(std::move(operands));
    case '*':
      return std::make_shared<Arithmetic<std::multiplies<>>>(std::move(operands));
    case '/':
      return std::make_shared<Arithmetic<std::divides<>>>(std::move(operands));
    default:
      return std::make_shared<Arithmetic<std::modulus<>>>(std::move(operands));
  }
}

NodePtr MakeComparison(Comparison comparison, NodePtr left, NodePtr right) {
  return std::make_shared<Compared>(comparison, Nodes{std::move(left), std::move(right)});
}

NodePtr MakeIn(NodePtr value, Nodes options) {
  const auto all_are = [&](Type type) {
    return std::ranges::all_of(options, [&](const NodePtr& option) {
      return option->constant() != nullptr && !option->constant()->is_null() && TypeToCompare(*option) == type;
    });
  };
  if (TypeToCompare(*value) != Type::kTime && (all_are(Type::kNumber) || all_are(Type::kText))) {
    return std::make_shared<InSorted>(std::move(value), std::move(options));
  }
  for (NodePtr& option : options) option = MakeComparison(Comparison::kEqual, value, std::move(option));
  return MakeOr(std::move(options));
}

}  // namespace millrace::expr
