#include "data/selection.h"
#include "expr/expression.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

struct Rule {
  Expression condition;
  std::string reason;
};

class ValidateStep final : public Step {
 public:
  explicit ValidateStep(std::vector<Rule> rules) : rules_(std::move(rules)) {}

  void Process(Batch& batch, Outlet& out) override {
    std::vector<RowError> errors;
    for (const auto& [condition, reason] : rules_) {
      std::vector<Row> failed = batch.selection();
      condition.Filter(batch, out, errors);
      Deselect(failed, batch.selection());
      Deselect(failed, errors);
      for (const Row row : failed) out.Reject(batch, row, reason);
      for (const RowError& error : errors) out.Reject(batch, error.row, reason + " (" + error.reason + ")");
    }
    out.Emit(batch);
  }

 private:
  std::vector<Rule> rules_;
};

void ReadRules(const ConfigNode& source, std::string_view name, std::vector<Rule>& rules, Problems& problems) {
  if (source.children.empty()) {
    const Expression condition = Expression::CompileCondition(source, problems);
    rules.push_back({condition, "rule not met: " + (name.empty() ? condition.text() : std::string(name))});
  }
  for (const ConfigNode& child : source.children) {
    ReadRules(child, source.type == ConfigNode::Type::kMap ? child.key : name, rules, problems);
  }
}

StepPlan Build(const Settings& settings, BuildContext& /*context*/) {
  std::vector<Rule> rules;
  if (settings.Has("rules")) ReadRules(settings.Node("rules"), {}, rules, settings.problems());
  return PlanCopiesOf(ValidateStep(std::move(rules)));
}

}  // namespace

const StepComponent& ValidateComponent() {
  static const StepComponent component{
      {.name = "validate",
       .summary = "Rejects a record with the first rule that it does not meet.",
       .options = {{.name = "rules",
                    .type = OptionType::kAny,
                    .help = "Conditions, or {name: condition} to put a name in the reason. Null counts as false.",
                    .required = true}},
       .shorthand = "rules",
       .example = "validate: [quantity > 0, {has an address: email like '%@%'}]"},
      &Build};
  return component;
}

}  // namespace millrace
