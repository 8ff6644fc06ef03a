#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "data/selection.h"
#include "steps/found_row.h"
#include "steps/key.h"
#include "steps/lookup/table.h"
#include "steps/record_steps.h"
#include "steps/rows.h"

namespace millrace {
namespace {

class LookupStep final : public Step {
 public:
  LookupStep(std::shared_ptr<const LookupTable> table, Projection key, Missing missing)
      : table_(std::move(table)), key_(std::move(key)), missing_(missing) {
    for (const std::string& name : table_->names()) fields_.emplace_back(name, FieldName::Presence::kOptional);
  }

  void Process(Batch& batch, Outlet& out) override {
    RejectRows(batch, NonObjects(batch, "lookup"), out);
    std::vector<RowError> errors;
    const std::vector<Batch::Column> columns = key_.Evaluate(batch, out, errors);
    RejectRows(batch, errors, out);

    std::vector<std::optional<size_t>> matches(batch.rows());
    std::vector<Row> unmatched;
    const Key* keys = KeysOf(batch, columns);
    for (const Row row : batch.selection()) {
      matches[row] = table_->Find(keys[row]);
      if (matches[row] || missing_ == Missing::kKeep) continue;
      unmatched.push_back(row);
      if (missing_ == Missing::kDrop) continue;
      out.Reject(batch, row, fmt::format("{} has no row with {}", table_->file(), DescribeKey(columns, row)));
    }
    Deselect(batch.selection(), unmatched);

    for (size_t field = 0; field < fields_.size(); ++field) {
      SetFoundField(fields_[field], batch, out, [&](Row row) {
        return matches[row] ? std::optional(table_->At(*matches[row], field)) : std::nullopt;
      });
    }
    out.Emit(batch);
  }

 private:
  std::shared_ptr<const LookupTable> table_;
  Projection key_;
  Missing missing_;
  std::vector<FieldName> fields_;
};

StepPlan Build(const Settings& settings, BuildContext& context) {
  Problems& problems = settings.problems();
  const size_t problems_before = problems.size();
  Projection key(settings.Node("key"), problems);
  const LookupTable::Options options{.file = settings.Text("file"),
                                     .read = ReadOptionsFrom(settings.Section("read")),
                                     .max_size = settings.Size("max_size"),
                                     .key = key.names(),
                                     .fields = Projection(settings.Node("fields"), problems)};
  if (!settings.Has("file") || !settings.Has("key") || problems.size() > problems_before) return {};

  try {
    return PlanCopiesOf(LookupStep(std::make_shared<LookupTable>(context.locator.Local(options.file), options),
                                   std::move(key), MissingNamed(settings.Text("missing"))));
  } catch (const Error& error) {
    settings.Refuse("file", error.what(), error.hint());
    return {};
  }
}

}  // namespace

const StepComponent& LookupComponent() {
  using enum OptionType;
  static const StepComponent component{
      {.name = "lookup",
       .summary = "Adds fields from the row of a small file that has the record's key.",
       .options = {{.name = "file",
                    .type = kText,
                    .help = "A local file in any input format. It is read once, with the flow.",
                    .required = true},
                   {.name = "key",
                    .type = kAny,
                    .help = "Columns that the file and the record share, or {column: expression over the record}.",
                    .required = true},
                   {"fields", kAny, "Columns to add, or {name: expression over the row}. By default, all but the key."},
                   {.name = "missing",
                    .type = kChoice,
                    .help = "What becomes of a record with no row. One that is kept gets null in the fields it lacks.",
                    .fallback = "reject",
                    .choices = {"reject", "keep", "drop"}},
                   {.name = "read", .type = kSection, .help = "How to read the file.", .section = &ReadSpec()},
                   {"max_size", kSize, "A larger file is refused, since all of it is held in memory.", "32MiB"}},
       .example = "lookup: {file: products.csv, key: sku, fields: [title, {list_price: number(price)}]}"},
      &Build};
  return component;
}

}  // namespace millrace
