#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "expr/field.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

struct Move {
  FieldName from;
  std::string to;
};

class RenameStep final : public Step {
 public:
  explicit RenameStep(std::vector<Move> moves) : moves_(std::move(moves)) {}

  void Process(Batch& batch, Outlet& out) override {
    RejectRows(batch, NonObjects(batch, "rename"), out);
    for (const auto& [from, to] : moves_) {
      from.Respell(batch, out);
      batch.Rename(from.text(), to);
    }
    out.Emit(batch);
  }

 private:
  std::vector<Move> moves_;
};

StepPlan Build(const Settings& settings, BuildContext& /*context*/) {
  const std::vector<ConfigNode> entries = settings.Node("fields").children;
  std::vector<Move> moves;
  std::vector<Move> afterwards;
  for (const ConfigNode& entry : entries) {
    if (entry.text.empty()) {
      settings.problems().Add(entry.key_place, Quoted(entry.key) + " needs a new name", "rename: {old_name: new_name}");
    } else if (&*std::ranges::find(entries, entry.text, &ConfigNode::text) != &entry) {
      settings.problems().Add(entry.place, "two fields would be called " + Quoted(entry.text));
    }
    // A field that takes the name of another waits under a name of its own until that one has moved, as in a swap.
    const auto is_in_the_way = [&](const ConfigNode& other) {
      return &other != &entry && EqualsIgnoringCase(other.key, entry.text);
    };
    if (std::ranges::none_of(entries, is_in_the_way)) {
      moves.push_back({FieldName(entry.key), entry.text});
      continue;
    }
    const std::string interim = fmt::format("\x01renamed {}", afterwards.size());
    moves.push_back({FieldName(entry.key), interim});
    afterwards.push_back({FieldName(interim, FieldName::Presence::kOptional), entry.text});
  }
  moves.insert(moves.end(), afterwards.begin(), afterwards.end());
  return PlanCopiesOf(RenameStep(std::move(moves)));
}

}  // namespace

const StepComponent& RenameComponent() {
  static const StepComponent component{
      {.name = "rename",
       .summary = "Gives fields other names, and leaves them in their places.",
       .options = {{.name = "fields",
                    .type = OptionType::kMap,
                    .help = "The new name for each old one. All change at once, so two can swap.",
                    .required = true}},
       .shorthand = "fields",
       .example = "rename: {Order No: order_id, qty: quantity}"},
      &Build};
  return component;
}

}  // namespace millrace
