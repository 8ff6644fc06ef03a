#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "config/common_options.h"
#include "data/json.h"
#include "expr/conversion.h"
#include "steps/field_path.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

class ExplodeStep final : public Step {
 public:
  explicit ExplodeStep(const Settings& settings)
      : keep_empty_(settings.Boolean("keep_empty")), max_items_(ReadCount(settings, "max_items", 100'000'000)) {
    if (settings.Has("field")) field_.emplace(settings.Text("field"));
    if (settings.Has("index")) index_.emplace(settings.Text("index"));
    for (const char* option : {"index", "keep_empty"}) {
      if (!field_ && settings.Has(option)) settings.Refuse(option, fmt::format("{} needs the option field", option));
    }
  }

  void Process(Batch& batch, Outlet& out) override {
    if (field_) RejectRows(batch, NonObjects(batch, "explode with a field"), out);
    const Cell* arrays = field_ ? field_->Read(batch, out) : nullptr;
    items_.clear();
    parents_.clear();
    std::vector<RowError> errors;
    for (const Row row : batch.selection())
      AddItems(field_ ? arrays[row] : batch.Record(row), row, out.arena(), errors);
    RejectRows(batch, errors, out);

    std::vector<Origin> origins;
    origins.reserve(parents_.size());
    for (const Row parent : parents_) origins.push_back(batch.origin(parent));
    Batch& result = BatchOf(items_, origins, out);
    out.Split(result);
    if (field_) PutInParents(batch, result, out);
    out.Emit(result);
  }

 private:
  void AddItems(Cell array, Row parent, Arena& arena, std::vector<RowError>& errors) {
    if (!array.is_array() && !expr::IsBlank(array)) return errors.push_back({parent, NotAnArray(array)});
    const size_t before = items_.size();
    for (JsonCursor item(array, arena); item.Next();) {
      if (items_.size() - before == max_items_) {
        items_.resize(before);
        return errors.push_back({parent, fmt::format("the array has over {} items; try: raise max_items", max_items_)});
      }
      items_.push_back(item.value());
    }
    if (items_.size() == before && keep_empty_) items_.push_back(Cell::Absent());
    parents_.resize(items_.size(), parent);
  }

  std::string NotAnArray(Cell value) const {
    if (!field_) return "the record is not an array; try: name the field that holds one";
    return fmt::format("{} is not an array{}", field_->text(),
                       value.kind == Kind::kText ? "; try: split() or parse_json() it in a set step" : "");
  }

  // Turns a batch of items into one of their parents, each with its item in the place of the array.
  void PutInParents(Batch& parents, Batch& result, Outlet& out) const {
    const Cell* items = result.columns().front().cells;
    std::vector<RowError> errors;

    // Where records are held whole, each copy would otherwise be rebuilt around the entire array.
    Cell* nulls = out.arena().AllocateArray<Cell>(parents.rows());
    std::fill_n(nulls, parents.rows(), Cell::Null());
    field_->Set(parents, nulls, out, errors);

    result.Replace(parents.shape(), {});
    for (const Batch::Column& column : parents.columns()) {
      Cell* cells = result.AddColumn(column.name);
      for (const Row row : result.selection()) cells[row] = column.cells[parents_[row]];
    }
    errors.clear();
    field_->Set(result, AbsentAsNull(result, items), out, errors);
    if (index_) {
      std::vector<RowError> blocked;
      index_->Set(result, Indexes(out.arena()), out, blocked);
      MergeErrors(errors, blocked);
    }
    RejectRows(result, errors, out);
  }

  const Cell* Indexes(Arena& arena) const {
    Cell* cells = arena.AllocateArray<Cell>(items_.size());
    int64_t index = 0;
    for (size_t row = 0; row < items_.size(); ++row) {
      index = row > 0 && parents_[row] == parents_[row - 1] ? index + 1 : 0;
      cells[row] = items_[row].kind == Kind::kAbsent ? Cell::Null() : expr::NumberCell(Decimal(index), arena);
    }
    return cells;
  }

  std::optional<FieldPath> field_;
  std::optional<FieldPath> index_;
  bool keep_empty_;
  size_t max_items_;

  // Of each row that is being made.
  std::vector<Cell> items_;  // Absent for an empty array that is kept.
  std::vector<Row> parents_;
};

StepPlan Build(const Settings& settings, BuildContext& /*context*/) {
  StepPlan plan = PlanCopiesOf(ExplodeStep(settings));
  plan.kind = StepKind::kSplits;
  return plan;
}

}  // namespace

const StepComponent& ExplodeComponent() {
  using enum OptionType;
  static const StepComponent component{
      {.name = "explode",
       .summary = "Makes a record for each item of an array.",
       .options = {{"field", kText,
                    "The array's field. Each copy of the record has one item there. Left out, the record itself is the "
                    "array, and its items are the new records."},
                   {"index", kText, "A field to add, with the item's index from 0."},
                   {"keep_empty", kBoolean, "Keeps a record whose array is empty or null, with a null item.", "false"},
                   {"max_items", kInteger, "A record with a longer array is rejected.", "1000000"}},
       .shorthand = "field",
       .example = "explode: {field: lines, index: line_number}"},
      &Build};
  return component;
}

}  // namespace millrace
