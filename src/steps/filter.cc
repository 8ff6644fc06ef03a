#include "expr/expression.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

class FilterStep final : public Step {
 public:
  explicit FilterStep(Expression condition) : condition_(std::move(condition)) {}

  void Process(Batch& batch, Outlet& out) override {
    std::vector<RowError> errors;
    condition_.Filter(batch, out, errors);
    RejectRows(batch, errors, out);
    out.Emit(batch);
  }

 private:
  Expression condition_;
};

StepPlan Build(const Settings& settings, BuildContext& /*context*/) {
  if (!settings.Has("condition")) return {};
  return PlanCopiesOf(FilterStep(Expression::CompileCondition(settings.Node("condition"), settings.problems())));
}

}  // namespace

const StepComponent& FilterComponent() {
  static const StepComponent component{{.name = "filter",
                                        .summary = "Keeps the records for which a condition is true.",
                                        .options = {{.name = "condition",
                                                     .type = OptionType::kText,
                                                     .help = "An expression. Null counts as false.",
                                                     .required = true}},
                                        .shorthand = "condition",
                                        .example = "filter: paid and quantity >= 10"},
                                       &Build};
  return component;
}

}  // namespace millrace
