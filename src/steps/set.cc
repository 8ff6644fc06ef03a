#include "data/selection.h"
#include "expr/expression.h"
#include "steps/field_path.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

struct Assignment {
  FieldPath field;
  Expression value;
};

class SetStep final : public Step {
 public:
  explicit SetStep(std::vector<Assignment> assignments) : assignments_(std::move(assignments)) {}

  void Process(Batch& batch, Outlet& out) override {
    RejectRows(batch, NonObjects(batch, "set"), out);
    Batch& result = out.CopyOf(batch);  // A record is rejected as it came, whichever field fails.
    std::vector<RowError> errors;
    for (const auto& [field, value] : assignments_) {
      const Cell* cells = AbsentAsNull(result, value.Evaluate(result, out, errors));
      std::vector<RowError> blocked;
      field.Set(result, cells, out, blocked);
      MergeErrors(errors, blocked);
      RejectRows(batch, errors, out);
      Deselect(result.selection(), errors);
    }
    out.Emit(result);
  }

 private:
  std::vector<Assignment> assignments_;
};

StepPlan Build(const Settings& settings, BuildContext& /*context*/) {
  std::vector<Assignment> assignments;
  for (const ConfigNode& entry : settings.Node("fields").children) {
    assignments.push_back({FieldPath(entry.key), Expression::Compile(entry, settings.problems())});
  }
  return PlanCopiesOf(SetStep(std::move(assignments)));
}

}  // namespace

const StepComponent& SetComponent() {
  static const StepComponent component{
      {.name = "set",
       .summary = "Adds fields, or gives them new values.",
       .options = {{.name = "fields",
                    .type = OptionType::kMap,
                    .help = "An expression for each name. Each sees the fields that were set before it.",
                    .required = true}},
       .shorthand = "fields",
       .example = "set: {total: quantity * unit_price, customer: upper(customer)}"},
      &Build};
  return component;
}

}  // namespace millrace
