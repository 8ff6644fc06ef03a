#include "expr/builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "config/spec.h"

namespace millrace::expr {
namespace {

constexpr size_t kMaxWeight = 2000;

using Synonym = std::pair<std::string_view, std::string_view>;

constexpr Synonym kFunctionSynonyms[] = {
    {"substring", "substr"}, {"len", "length"},   {"ceiling", "ceil"}, {"pow", "power"},
    {"ifnull", "coalesce"},  {"nvl", "coalesce"}, {"instr", "strpos"}, {"regexp_like", "regexp_matches"},
};

// Each type that a cast can name, and the function that it calls.
constexpr Synonym kCasts[] = {
    {"integer", "integer"}, {"int", "integer"},    {"bigint", "integer"},      {"number", "number"},
    {"decimal", "number"},  {"numeric", "number"}, {"double", "number"},       {"float", "number"},
    {"boolean", "boolean"}, {"bool", "boolean"},   {"text", "text"},           {"string", "text"},
    {"varchar", "text"},    {"date", "date"},      {"timestamp", "timestamp"}, {"json", "parse_json"},
};

bool IsConstant(const NodePtr& node) { return node->constant() != nullptr; }

Term TruthTerm(bool truth, size_t offset) { return {MakeConstant(Cell::Boolean(truth), Type::kBoolean), offset}; }

void RequireComparable(const Term& left, const Term& right) {
  for (const auto& [one, other] : {std::pair(&left, &right), std::pair(&right, &left)}) {
    const Cell* value = one->node->constant();
    if (value != nullptr && value->is_null() && !IsConstant(other->node)) {
      throw Mistake(one->offset, "a comparison with null is never true", "write is null, or is not null");
    }
    // Beside a date, it is the other side that is wrong.
    if (other->node->type() != Type::kText && one->node->type() != Type::kTime) Require(*one, other->node->type());
  }
}

}  // namespace

Nodes NodesOf(const Terms& terms) {
  Nodes nodes;
  nodes.reserve(terms.size());
  for (const Term& term : terms) nodes.push_back(term.node);
  return nodes;
}

void Require(const Term& term, Type wanted) {
  const Type type = term.node->type();
  if (type == wanted || type == Type::kAny || wanted == Type::kAny || wanted == Type::kText) return;
  if (type != Type::kText) {
    const bool date_and_number = type == Type::kTime && wanted == Type::kNumber;
    throw Mistake(term.offset, fmt::format("this is {}, where {} is needed", Describe(type), Describe(wanted)),
                  date_and_number            ? "date_add(), date_diff() or epoch()"
                  : wanted == Type::kTime    ? "put a date in quotes, as in '2025-03-04'"
                  : wanted == Type::kBoolean ? "compare it with something"
                                             : "");
  }
  const Cell* value = term.node->constant();
  if (value == nullptr || IsBlank(*value)) return;
  try {
    if (wanted == Type::kNumber) ToNumber(*value);
    if (wanted == Type::kBoolean) ToBoolean(*value);
    if (wanted == Type::kTime) ToMoment(*value);
  } catch (const Error& error) {
    throw Mistake(term.offset, error.what(), error.hint());
  }
}

Term Finish(NodePtr node, size_t offset) {
  if (node->depth() > kMaxDepth || node->weight() > kMaxWeight) {
    throw Mistake(offset, fmt::format("the expression has over {} levels or {} operations", kMaxDepth, kMaxWeight),
                  "work out its parts in a set step");
  }
  if (node->operands().empty() || !std::ranges::all_of(node->operands(), IsConstant)) return {std::move(node), offset};
  Arena arena;
  Batch nothing;
  nothing.Reset(arena, Batch::Shape::kObject, 1);
  try {
    return {MakeConstant(EvaluateOnce(*node, nothing, {}), node->type()), offset};
  } catch (const Error& error) {
    throw Mistake(offset, error.what());
  }
}

Term BuildArithmetic(char symbol, const Term& left, const Term& right) {
  for (const Term* side : {&left, &right}) {
    const Cell* value = side->node->constant();
    if (symbol == '+' && value != nullptr && value->kind == Kind::kText && !Decimal::Parse(value->text())) {
      throw Mistake(side->offset, "+ adds numbers, and this is text", "join texts with ||");
    }
    Require(*side, Type::kNumber);
  }
  return Finish(MakeArithmetic(symbol, left.node, right.node), left.offset);
}

Term BuildComparison(Comparison comparison, const Term& left, const Term& right) {
  RequireComparable(left, right);
  return Finish(MakeComparison(comparison, left.node, right.node), left.offset);
}

Term BuildIn(const Term& value, const Terms& options) {
  for (const Term& option : options) RequireComparable(value, option);
  return Finish(MakeIn(value.node, NodesOf(options)), value.offset);
}

Term BuildNot(const Term& condition, size_t offset) {
  Require(condition, Type::kBoolean);
  return Finish(MakeNot(condition.node), offset);
}

Term BuildIsTruth(const Term& condition, bool truth) {
  const Term equal = BuildComparison(Comparison::kEqual, condition, TruthTerm(truth, condition.offset));
  return Finish(MakeCoalesce({equal.node, TruthTerm(false, 0).node}), condition.offset);
}

Term BuildNotDistinct(const Term& left, const Term& right) {
  const NodePtr both_null = MakeAnd({MakeIsNull(left.node), MakeIsNull(right.node)});
  return Finish(MakeCoalesce({MakeComparison(Comparison::kEqual, left.node, right.node), both_null}), left.offset);
}

const Function& FunctionCalled(std::string_view name, size_t offset) {
  const std::string lower = AsciiLower(name);
  const auto* synonym = std::ranges::find(kFunctionSynonyms, lower, &Synonym::first);
  if (const Function* found = FindFunction(synonym != std::end(kFunctionSynonyms) ? synonym->second : lower))
    return *found;
  std::vector<std::string_view> names;
  for (const Function& function : AllFunctions()) names.push_back(function.name());
  const std::optional<std::string_view> closest = ClosestMatch(lower, names);
  throw Mistake(
      offset, fmt::format("there is no function {}", name),
      closest ? fmt::format("did you mean {}?", FindFunction(*closest)->usage) : "one from docs/expressions.md");
}

Term BuildCall(const Function& function, const Terms& arguments, size_t offset) {
  if (arguments.size() < function.fewest || arguments.size() > function.most) {
    const bool too_many = arguments.size() > function.most;
    throw Mistake(too_many ? arguments[function.most].offset : offset,
                  fmt::format("{} has too {} arguments", function.name(), too_many ? "many" : "few"),
                  std::string(function.usage));
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool reads_its_own_way = function.name() == "number" && arguments.size() == 2;
    if (!reads_its_own_way) Require(arguments[i], function.parameter(i));
  }
  const Nodes nodes = NodesOf(arguments);
  const Arguments compiled(nodes);
  NodePtr call;
  try {
    call = MakeCall(function, compiled);
  } catch (const Error& error) {
    throw Mistake(compiled.focus() ? arguments[*compiled.focus()].offset : offset, error.what(), error.hint());
  }
  return Finish(std::move(call), offset);
}

Term BuildCast(const Term& value, const Token& type, const Terms& size) {
  const auto* cast = std::ranges::find_if(kCasts, [&](const Synonym& entry) { return type.Is(entry.first); });
  if (cast == std::end(kCasts)) {
    throw Mistake(type.begin, fmt::format("{} is not a type", Quoted(type.text)),
                  SuggestName(type.text, {"integer", "number", "boolean", "text", "date", "timestamp", "json"}));
  }
  if (!size.empty() && cast->second != "number")
    throw Mistake(size[0].offset, "only a decimal takes a size", "remove it");
  Terms arguments{value};
  arguments.insert(arguments.end(), size.begin(), size.end());
  return BuildCall(*FindFunction(size.empty() ? cast->second : "decimal"), arguments, value.offset);
}

}  // namespace millrace::expr
