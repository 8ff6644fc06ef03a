#include "expr/function.h"

#include <algorithm>

namespace millrace::expr {
namespace {

class Applied final : public Node {
 public:
  Applied(const Function& function, RowFunction apply, Nodes arguments)
      : Node(function.result, std::move(arguments)), function_(function), apply_(std::move(apply)) {}

  Column Evaluate(Evaluation& run, Rows rows) const override {
    const std::vector<Column> columns = EvaluateOperands(run, rows);
    std::vector<Cell> cells(columns.size());
    return ForEach(run, rows, [&](Row row) {
      for (size_t i = 0; i < cells.size(); ++i) {
        cells[i] = columns[i][row];
        if (!function_.sees_nulls && CountsAsNull(cells[i], function_.parameter(i))) return Cell::Null();
      }
      return apply_({cells, run.arena()});
    });
  }

 private:
  static bool CountsAsNull(Cell cell, Type wanted) {
    return wanted == Type::kText || wanted == Type::kAny ? cell.is_null() : IsBlank(cell);
  }

  const Function& function_;
  RowFunction apply_;
};

Function WithCounts(Function function) {
  const std::string_view usage = function.usage;
  const auto count = [](std::string_view part) -> size_t { return std::ranges::count(part, ',') + 1; };
  const size_t ellipsis = usage.find(", ...");
  function.fewest = count(usage.substr(0, std::min(usage.find('['), ellipsis)));
  function.most = ellipsis != std::string_view::npos ? Function::kAnyNumber : count(usage);
  return function;
}

}  // namespace

Function Define(std::string_view usage, std::vector<Type> parameters, Type result, Cell (*apply)(const Call&)) {
  return WithCounts({.usage = usage, .parameters = std::move(parameters), .result = result, .apply = apply});
}

Function Define(std::string_view usage, std::vector<Type> parameters, Type result,
                RowFunction (*bind)(const Arguments&)) {
  return WithCounts({.usage = usage, .parameters = std::move(parameters), .result = result, .bind = bind});
}

Function Define(std::string_view usage, std::vector<Type> parameters, Type result, NodePtr (*make)(const Arguments&)) {
  return WithCounts({.usage = usage, .parameters = std::move(parameters), .result = result, .make = make});
}

Function SeeingNulls(Function function) {
  function.sees_nulls = true;
  return function;
}

std::string_view Arguments::FixedText(size_t i) const {
  focus_ = i;
  const Cell* value = nodes_[i]->constant();
  if (value == nullptr || value->kind != Kind::kText) {
    throw Error(Fault::kUsage, "this must be a fixed text", "write it in single quotes");
  }
  return value->text();
}

const std::vector<Function>& AllFunctions() {
  static const std::vector<Function> all = [] {
    std::vector<Function> functions;
    for (const auto family : {TextFunctions, PatternFunctions, ValueFunctions, DateFunctions, FileFunctions}) {
      for (Function& function : family()) functions.push_back(std::move(function));
    }
    return functions;
  }();
  return all;
}

const Function* FindFunction(std::string_view lower_case_name) {
  const auto found = std::ranges::find(AllFunctions(), lower_case_name, &Function::name);
  return found != AllFunctions().end() ? &*found : nullptr;
}

NodePtr MakeCall(const Function& function, const Arguments& arguments) {
  if (function.make != nullptr) return function.make(arguments);
  RowFunction apply = function.bind != nullptr ? function.bind(arguments) : function.apply;
  return std::make_shared<Applied>(function, std::move(apply), arguments.nodes());
}

}  // namespace millrace::expr
