#include "expr/expression.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "data/selection.h"
#include "expr/builder.h"
#include "expr/parser.h"

namespace millrace {

using expr::NodePtr;
using expr::Type;

// Turns a piece of config, with any maps and lists in it, into one tree.
class Expression::Compiler {
 public:
  explicit Compiler(Problems& problems) : problems_(problems) {}

  Compiler& OverGroup(const std::vector<std::string>& keys, std::vector<AggregateCall>& calls) {
    keys_ = &keys;
    on_aggregate_ = [&calls](std::string_view name, NodePtr argument) {
      AggregateCall call{
          static_cast<AggregateCall::Function>(std::ranges::find(expr::kAggregates, name) - expr::kAggregates)};
      call.argument.root_ = argument ? std::move(argument) : expr::MakeConstant(Cell::Boolean(true), Type::kBoolean);
      call.result = fmt::format("{}#{}", name, calls.size() + 1);
      return expr::MakeField(calls.emplace_back(std::move(call)).result);
    };
    return *this;
  }

  Expression Compile(const ConfigNode& source, Type wanted) {
    Expression result;
    result.root_ = Tree(source, wanted);
    const bool is_scalar = source.type == ConfigNode::Type::kScalar;
    result.text_ = is_scalar ? source.text : source.ToValue().ToJson();
    if (is_scalar) result.field_ = field_;
    return result;
  }

 private:
  NodePtr Tree(const ConfigNode& source, Type wanted) {
    try {
      if (source.type == ConfigNode::Type::kNull && wanted == Type::kBoolean)
        throw expr::Mistake(0, "a condition is needed here");
      const expr::Term term = source.type == ConfigNode::Type::kScalar ? Scalar(source) : Container(source);
      expr::Require(term, wanted);
      return term.node;
    } catch (const expr::Mistake& mistake) {
      // YAML reads {a: round(x, 2)} as the entries "a: round(x" and "2)".
      const bool may_be_cut = !source.quoted && mistake.hint().empty() &&
                              std::ranges::count(source.text, '(') > std::ranges::count(source.text, ')');
      problems_.Add(source.PlaceOf(mistake.offset()), mistake.what(),
                    may_be_cut ? "if it stands inside YAML's [ ] or { }, a comma ends it: put it in double quotes"
                               : mistake.hint());
      return Expression().root_;
    }
  }

  expr::Term Scalar(const ConfigNode& source) {
    const expr::Parsed parsed = expr::ParseExpression(source.text, on_aggregate_);
    if (parsed.is_field) field_ = parsed.record_uses.back().field;
    for (const expr::RecordUse& use : parsed.record_uses) {
      const auto is_used = [&](const std::string& key) { return EqualsIgnoringCase(key, use.field); };
      if (keys_ == nullptr || std::ranges::any_of(*keys_, is_used)) continue;
      throw expr::Mistake(use.offset, "this differs between the records of a group",
                          "list it under by, or put it inside a call such as sum() or first()");
    }
    return {parsed.root, parsed.begin};
  }

  expr::Term Container(const ConfigNode& source) {
    if (source.type == ConfigNode::Type::kNull) return {Expression().root_};
    std::vector<std::string> names;
    expr::Nodes values;
    for (const ConfigNode& child : source.children) {
      names.push_back(child.key);
      values.push_back(Tree(child, Type::kAny));
    }
    if (source.type == ConfigNode::Type::kList) return expr::Finish(expr::MakeArray(std::move(values)), 0);
    return expr::Finish(expr::MakeObject(std::move(names), std::move(values)), 0);
  }

  Problems& problems_;
  const std::vector<std::string>* keys_ = nullptr;
  expr::AggregateHandler on_aggregate_;
  std::string field_;
};

Expression::Expression() : root_(expr::MakeConstant(Cell::Null(), Type::kAny)) {}

Expression Expression::Compile(const ConfigNode& source, Problems& problems) {
  return Compiler(problems).Compile(source, Type::kAny);
}

Expression Expression::CompileCondition(const ConfigNode& source, Problems& problems) {
  return Compiler(problems).Compile(source, Type::kBoolean);
}

Expression Expression::CompileOverGroup(const ConfigNode& source, const std::vector<std::string>& keys,
                                        std::vector<AggregateCall>& calls, Problems& problems) {
  return Compiler(problems).OverGroup(keys, calls).Compile(source, Type::kAny);
}

expr::Collation Expression::collation() const { return expr::CollationFor(root_->type(), root_->type(), true); }

const Cell* Expression::Evaluate(const Batch& batch, const RecordContext& context,
                                 std::vector<RowError>& errors) const {
  expr::Evaluation run(batch, context, errors);
  const expr::Column values = root_->Evaluate(run, batch.selection());
  run.SortErrors();
  if (!values.repeats()) return &values[0];
  Cell* cells = run.NewCells();
  for (const Row row : batch.selection()) cells[row] = values[row];
  return cells;
}

void Expression::Filter(Batch& batch, const RecordContext& context, std::vector<RowError>& errors) const {
  expr::Evaluation run(batch, context, errors);
  root_->KeepTrue(run, batch.selection());
  run.SortErrors();
  Deselect(batch.selection(), errors);
}

}  // namespace millrace
