#include "dialects/gingester/template/nodes.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "base/utf8.h"
#include "data/json.h"

namespace millrace::gingester {
namespace {

using expr::Evaluation;
using expr::NodePtr;
using expr::Nodes;

constexpr std::array<Row, 1> kTheRow{0};
constexpr int64_t kLongestRange = 10'000'000;

class Missing : public Thrown {
 public:
  explicit Missing(std::string_view what)
      : Thrown("InvalidReferenceException", fmt::format("{} is missing or null", what),
               fmt::format("give it a default, as in ({})!''", what)) {}
};

class Form final : public expr::Node {
 public:
  Form(std::function<Cell(Evaluation&)> evaluate, Nodes operands)
      : Node(expr::Type::kAny, std::move(operands)), evaluate_(std::move(evaluate)) {}

  expr::Column Evaluate(Evaluation& run, expr::Rows rows) const override {
    return run.Repeat(rows.empty() ? Cell::Null() : evaluate_(run));
  }

 private:
  std::function<Cell(Evaluation&)> evaluate_;
};

Cell Number(const Decimal& number, Arena& arena) { return expr::NumberCell(number.WithoutTrailingZeros(), arena); }

Cell CellOf(const Item& item, std::string_view what, Arena& arena) {
  switch (item.type()) {
    case kText:
    case kPath:
      return Cell::Copy(Kind::kText, item.text(), arena);
    case kTime:
      return Cell::Copy(Kind::kText, Display(item), arena);
    case kInt:
    case kLong:
      return expr::NumberCell(Decimal(item.integer()), arena);
    case kJson:
      return TidyPart(item.tree().ToCell(arena), arena);
    case kBytes:
    case kInput:
    case kSink:
    case kOutput:
      Fail(fmt::format("{} is {}, which a template cannot show", what, TypeName(item.type())), "add -a String first");
    default:
      return Tidy(ToJson(item)->ToCell(arena), arena);
  }
}

Cell PartOf(Cell container, Cell key, Arena& arena) {
  if (key.kind != Kind::kNumber || container.is_object()) {
    return TidyPart(JsonMember(container, key.text(), arena), arena);
  }
  const auto index = static_cast<size_t>(expr::ToInteger(key));
  if (container.kind != Kind::kText) return TidyPart(JsonItem(container, index, arena), arena);
  const std::string_view rest = container.text().substr(FirstCharacters(container.text(), index).size());
  if (rest.empty()) Fail(fmt::format("{} has no character {}", Quoted(container.text()), key.text()));
  return Cell::Of(Kind::kText, FirstCharacters(rest, 1));
}

NodePtr Binary(const NodePtr& left, const NodePtr& right, Cell (*apply)(Cell, Cell, Arena&)) {
  const auto evaluate = [=](Evaluation& run) {
    const Cell a = Evaluate(*left, run);
    const Cell b = Evaluate(*right, run);
    if (a.is_null() || b.is_null()) throw Missing("an operand");
    return apply(a, b, run.arena());
  };
  return MakeNode(evaluate, {left, right});
}

// The operand of an operator that takes no text, even if it is all digits.
NodePtr Numeric(const NodePtr& node) {
  const auto evaluate = [node](Evaluation& run) {
    const Cell cell = Evaluate(*node, run);
    if (cell.kind == Kind::kNumber) return cell;
    throw Thrown("NonNumericalException", Quoted(cell.text()) + " is not a number here", "convert it with ?number");
  };
  return MakeNode(evaluate, {node});
}

NodePtr WholePart(const NodePtr& node) {
  const auto evaluate = [number = Numeric(node)](Evaluation& run) {
    return Number(expr::ToNumber(Evaluate(*number, run)).Round(0, Decimal::Rounding::kTowardZero), run.arena());
  };
  return MakeNode(evaluate, {node});
}

Cell Quotient(Cell a, Cell b, Arena& arena) {
  constexpr int kPlaces = 12;
  return Number((expr::ToNumber(a) / expr::ToNumber(b)).Round(kPlaces), arena);
}

Cell Plus(Cell a, Cell b, Arena& arena) {
  if (a.kind == Kind::kNumber && b.kind == Kind::kNumber) return Number(expr::ToNumber(a) + expr::ToNumber(b), arena);
  if (a.kind != Kind::kJson || b.kind != Kind::kJson || a.is_array() != b.is_array()) {
    expr::CheckTextSize(uint64_t{a.size} + b.size);
    return Cell::Copy(Kind::kText, std::string(a.text()).append(b.text()), arena);
  }
  const Json sum = JsonTree::Of(a);
  for (JsonCursor child(b, arena); child.Next();) sum->Set(std::string(child.name()), JsonTree::Of(child.value()));
  return sum->ToCell(arena);
}

Cell Equals(Cell a, Cell b, Arena& /*arena*/) {
  if (a.kind != b.kind) {
    Fail(fmt::format("{} and {} are of different types and cannot be compared", Quoted(a.text()), Quoted(b.text())),
         "convert one with ?number or ?string");
  }
  return Cell::Boolean(a.text() == b.text());
}

// The first number and how many there are, which is negative if they count down.
std::pair<int64_t, int64_t> SpanOf(const Range& range, int64_t size, Evaluation& run) {
  const auto whole = [&](const NodePtr& node) {
    return std::clamp<int64_t>(expr::ToInteger(Evaluate(*node, run)), INT64_MIN / 4, INT64_MAX / 4);
  };
  const int64_t first = whole(range.from);
  if (range.end == Range::End::kOpen) return {first, size - first};
  if (range.end == Range::End::kLength) return {first, std::min(whole(range.to), size - first)};
  const int64_t distance = whole(range.to) - first;
  return {first, range.end == Range::End::kExclusive ? distance : distance + (distance < 0 ? -1 : 1)};
}

Cell ListOf(const Range& range, Evaluation& run) {
  const auto [first, count] = SpanOf(range, INT64_MAX / 2, run);
  if (std::abs(count) > kLongestRange) Fail(fmt::format("a range can have {} numbers at most", kLongestRange));
  std::string list = "[";
  for (int64_t i = 0; i < std::abs(count); ++i) {
    list += fmt::format("{}{}", i > 0 ? "," : "", first + (count < 0 ? -i : i));
  }
  return Cell::Copy(Kind::kJson, list + "]", run.arena());
}

Cell SliceOf(Cell whole, const Range& range, Evaluation& run) {
  const Json list = whole.is_array() ? JsonTree::Of(whole) : nullptr;
  const auto size = static_cast<int64_t>(list ? list->children().size() : CountCharacters(whole.text()));
  const auto [first, count] = SpanOf(range, size, run);
  const bool fits = count >= 0 ? first >= 0 && first + count <= size : list && first < size && first + count >= -1;
  if (!fits && count != 0) Fail(fmt::format("the slice from {} does not fit in {}", first, Quoted(whole.text())));
  if (!list) {
    const std::string_view rest = whole.text().substr(FirstCharacters(whole.text(), first).size());
    return Cell::Of(Kind::kText, FirstCharacters(rest, count));
  }
  const Json slice = JsonTree::Make(JsonType::kArray);
  for (int64_t i = 0; i < std::abs(count); ++i) slice->Append(list->children()[first + (count < 0 ? -i : i)].value);
  return slice->ToCell(run.arena());
}

}  // namespace

const FileFacts& Model::file() const {
  static const FileFacts none;
  return none;
}

const Model::Variable* Model::Find(std::string_view name) const {
  for (const std::vector<Variable>* variables : {&loops, &assigned}) {
    const auto found = std::ranges::find(variables->rbegin(), variables->rend(), name, &Variable::name);
    if (found != variables->rend()) return &*found;
  }
  return nullptr;
}

void Model::Assign(std::string_view name, Cell value) {
  const auto found = std::ranges::find(assigned, name, &Variable::name);
  (found != assigned.end() ? *found : assigned.emplace_back()) = {name, value};
}

Cell Evaluate(const expr::Node& node, Evaluation& run) {
  const Cell cell = node.Evaluate(run, kTheRow)[0];
  if (!run.errors().empty()) throw Thrown("TemplateException", run.errors().front().reason);
  return cell;
}

bool IsTrue(const expr::Node& condition, Evaluation& run) {
  const Cell cell = Evaluate(condition, run);
  if (cell.kind != Kind::kBoolean) Fail(fmt::format("the condition is {}, not true or false", Quoted(cell.text())));
  return cell.is_true();
}

Cell Tidy(Cell cell, Arena& arena) {
  const std::optional<Decimal> number = cell.kind == Kind::kNumber ? Decimal::Parse(cell.text()) : std::nullopt;
  return number ? Number(*number, arena) : cell;
}

Cell TidyPart(Cell cell, Arena& arena) {
  constexpr size_t kExactDigits = 15;
  if (double real = 0; cell.kind == Kind::kNumber && cell.size > kExactDigits &&
                       std::from_chars(cell.data, cell.data + cell.size, real).ec == std::errc()) {
    cell = Cell::Copy(Kind::kNumber, SpellReal(real), arena);
  }
  return Tidy(cell, arena);
}

Cell Access::operator()(Evaluation& run) const {
  const Model& model = Model::Of(run);
  Item item;
  std::optional<Cell> cell;
  if (base) {
    cell = Evaluate(*base, run);
  } else if (const Model::Variable* variable = model.Find(key->text())) {
    cell = variable->value;
  } else {
    item = key->text() == "__in__" ? model.in : key->Find(model.context);
  }
  for (size_t step = 0;; ++step) {
    const bool is_last = step == steps.size();
    const bool is_container = item.type() >= kPath && !(item.type() == kJson && !item.tree().is_container());
    if (!cell && (is_last || !is_container || item.type() == kSet)) cell = CellOf(item, text, run.arena());
    if (cell && cell->is_null() && may_miss < (is_last ? MayMiss::kLastStep : MayMiss::kAnyStep)) throw Missing(text);
    if (cell && (is_last || cell->is_null())) return *cell;
    const Cell name = Evaluate(*steps[step], run);
    if (cell) {
      cell = PartOf(*cell, name, run.arena());
    } else {
      item = Descend(item, name.text());
    }
  }
}

NodePtr MakeNode(std::function<Cell(Evaluation&)> evaluate, Nodes operands) {
  return std::make_shared<Form>(std::move(evaluate), std::move(operands));
}

NodePtr MakeText(std::string_view text) {
  Arena arena;
  return expr::MakeConstant(Cell::Copy(Kind::kText, text, arena), expr::Type::kText);
}

NodePtr MakeNumber(std::string_view digits) {
  Arena arena;
  return expr::MakeConstant(Tidy(Cell::Copy(Kind::kNumber, digits, arena), arena), expr::Type::kNumber);
}

NodePtr MakeList(const Range& range) {
  return MakeNode([range](Evaluation& run) { return ListOf(range, run); });
}

NodePtr MakeSlice(const NodePtr& whole, const Range& range) {
  return MakeNode([whole, range](Evaluation& run) { return SliceOf(Evaluate(*whole, run), range, run); }, {whole});
}

NodePtr MakeOperation(char symbol, const NodePtr& left, const NodePtr& right) {
  if (symbol == '+') return Binary(left, right, Plus);
  if (symbol == '/') return Binary(Numeric(left), Numeric(right), Quotient);
  if (symbol == '%') return expr::MakeArithmetic(symbol, WholePart(left), WholePart(right));
  const NodePtr result = expr::MakeArithmetic(symbol, Numeric(left), Numeric(right));
  return MakeNode([result](Evaluation& run) { return Tidy(Evaluate(*result, run), run.arena()); }, {left, right});
}

NodePtr MakeOrder(expr::Comparison comparison, const NodePtr& left, const NodePtr& right) {
  return expr::MakeComparison(comparison, Numeric(left), Numeric(right));
}

NodePtr MakeEquality(const NodePtr& left, const NodePtr& right) { return Binary(left, right, Equals); }

NodePtr MakeLenient(const NodePtr& value) {
  const auto evaluate = [value](Evaluation& run) {
    try {
      return Evaluate(*value, run);
    } catch (const Missing&) {
      return Cell::Null();
    }
  };
  return MakeNode(evaluate, {value});
}

NodePtr MakeDefault(const NodePtr& value, const NodePtr& fallback) {
  const auto evaluate = [value, fallback](Evaluation& run) {
    const Cell cell = Evaluate(*value, run);
    return cell.is_null() ? Evaluate(*fallback, run) : cell;
  };
  return MakeNode(evaluate, {value, fallback});
}

}  // namespace millrace::gingester
