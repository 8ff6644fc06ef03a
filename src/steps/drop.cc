#include "steps/field_path.h"
#include "steps/projection.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

class DropStep final : public Step {
 public:
  explicit DropStep(const std::vector<std::string>& names) : fields_(names.begin(), names.end()) {}

  void Process(Batch& batch, Outlet& out) override {
    RejectRows(batch, NonObjects(batch, "drop"), out);
    for (const FieldPath& field : fields_) field.Drop(batch, out);
    out.Emit(batch);
  }

 private:
  std::vector<FieldPath> fields_;
};

StepPlan Build(const Settings& settings, BuildContext& /*context*/) {
  RefuseListWithoutBrackets(settings.Node("fields"), settings.problems());
  return PlanCopiesOf(DropStep(settings.TextList("fields")));
}

}  // namespace

const StepComponent& DropComponent() {
  static const StepComponent component{
      {.name = "drop",
       .summary = "Removes fields.",
       .options = {{.name = "fields", .type = OptionType::kTextList, .help = "Their names.", .required = true}},
       .shorthand = "fields",
       .example = "drop: [note, customer.card]"},
      &Build};
  return component;
}

}  // namespace millrace
