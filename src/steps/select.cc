#include "steps/projection.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

class SelectStep final : public Step {
 public:
  explicit SelectStep(Projection fields) : fields_(std::move(fields)) {}

  void Process(Batch& batch, Outlet& out) override {
    std::vector<RowError> errors;
    std::vector<Batch::Column> columns = fields_.Evaluate(batch, out, errors);
    RejectRows(batch, errors, out);
    batch.Replace(Batch::Shape::kObject, std::move(columns));
    out.Emit(batch);
  }

 private:
  Projection fields_;
};

StepPlan Build(const Settings& settings, BuildContext& /*context*/) {
  return PlanCopiesOf(SelectStep(Projection(settings.Node("fields"), settings.problems())));
}

}  // namespace

const StepComponent& SelectComponent() {
  static const StepComponent component{
      {.name = "select",
       .summary = "Makes a record of exactly these fields, in this order.",
       .options = {{.name = "fields",
                    .type = OptionType::kAny,
                    .help = "Names of fields, or {name: expression}. A field that a record lacks is null.",
                    .required = true}},
       .shorthand = "fields",
       .example = "select: [order_id, sku, {total: quantity * unit_price}]"},
      &Build};
  return component;
}

}  // namespace millrace
