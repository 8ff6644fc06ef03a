#include <fmt/core.h>

#include <optional>

#include "base/text.h"
#include "data/selection.h"
#include "expr/expression.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

using Conditions = std::vector<std::optional<Expression>>;  // Of each branch. One that has none takes what is left.

class RouteStep final : public Step {
 public:
  explicit RouteStep(Conditions conditions) : conditions_(std::move(conditions)) {}

  void Process(Batch& batch, Outlet& out) override {
    std::vector<RowError> errors;
    for (size_t i = 0; i < conditions_.size() && !batch.selection().empty(); ++i) {
      Batch& taken = out.CopyOf(batch);
      if (const std::optional<Expression>& condition = conditions_[i]) {
        condition->Filter(taken, out, errors);
        RejectRows(batch, errors, out);
      }
      Deselect(batch.selection(), taken.selection());
      out.Emit(taken, i + 1);
    }
    out.Emit(batch);
  }

 private:
  Conditions conditions_;
};

StepPlan Build(const Settings& settings, BuildContext& context) {
  Conditions conditions;
  ConfigNode branches = settings.Node("branches");
  for (ConfigNode& branch : branches.children) {
    if (context.takes_all) {
      settings.problems().Add(branch.key_place, fmt::format("no record gets to the branch {}", Quoted(branch.key)),
                              "only the last branch can go without when");
    }
    std::optional<Expression>& condition = conditions.emplace_back();
    if (const ConfigNode* when = branch.Find("when"))
      condition = Expression::CompileCondition(*when, settings.problems());
    context.takes_all = !condition;
    std::erase_if(branch.children, [](const ConfigNode& entry) { return entry.key == "when"; });
    context.branches.push_back(std::move(branch));
  }
  return PlanCopiesOf(RouteStep(std::move(conditions)));
}

}  // namespace

const StepComponent& RouteComponent() {
  static const StepComponent component{
      {.name = "route",
       .summary = "Sends each record down the first branch whose condition is true. The others go on.",
       .options = {{.name = "branches",
                    .type = OptionType::kMap,
                    .help = "For each name: when, steps and sink. The last may leave out when, and takes the rest.",
                    .required = true}},
       .shorthand = "branches",
       .example = "route: {large: {when: quantity > 100, sink: {file: large.csv}}}"},
      &Build};
  return component;
}

}  // namespace millrace
