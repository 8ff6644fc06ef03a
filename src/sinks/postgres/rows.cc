#include "sinks/postgres/rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "sinks/postgres/spelling.h"

namespace millrace::pg {
namespace {

bool IsThere(Field field) { return field.data != nullptr; }

std::string Reason(const std::string& message, std::string hint) {
  return Error(Fault::kBadRecord, message, std::move(hint)).Describe();
}

// Whether it has a NUL where the server would need one as text. In JSON it is an escape, which only an array decodes.
bool HasNul(Field field, const Column& column) {
  if (field.cell().kind == Kind::kBytes) return false;
  Arena arena;
  return Spell(field.cell(), column, arena).value_or("").find('\0') != std::string_view::npos;
}

}  // namespace

Rows::Rows(std::shared_ptr<const Table> table, bool ignore_extra_fields, const std::vector<std::string>& names,
           const Encoded& records, std::vector<Target::Refusal>& misfits)
    : table_(std::move(table)) {
  records_.bytes.Append(records.bytes.view());
  records_.ends = records.ends;
  const std::vector<Column>& columns = table_->columns;
  for (const std::string& name : names) places_.push_back(table_->Find(name).value_or(kNowhere));
  for (size_t place = 0; place < columns.size(); ++place) {
    if (!columns[place].is_generated) item_places_.push_back(place);
  }

  std::vector<Field> fields;
  std::vector<size_t> counts(columns.size());
  for (size_t record = 0; record < records_.ends.size(); ++record) {
    std::string misfit = Fit(records_.Record(record), names, ignore_extra_fields, fields);
    if (!misfit.empty()) {
      misfits.push_back({record, std::move(misfit)});
      continue;
    }
    rows_.push_back(record);
    for (size_t place = 0; place < columns.size(); ++place) counts[place] += IsThere(fields[place]) ? 1 : 0;
  }
  for (size_t place = 0; place < columns.size(); ++place) {
    if (counts[place] == 0) continue;
    columns_.push_back(place);
    mixes_defaults_ = mixes_defaults_ || (counts[place] < rows_.size() && columns[place].has_default);
  }
}

size_t Rows::SizeOf(size_t begin, size_t end) const {
  const auto offset = [&](size_t row) {
    return row == 0 ? 0 : row == size() ? records_.bytes.size() : records_.ends[rows_[row - 1]];
  };
  return offset(end) - offset(begin);
}

void Rows::Get(size_t row, std::vector<Field>& fields) const {
  fields.assign(table_->columns.size(), {});
  for (std::string_view record = records_.Record(rows_[row]); !record.empty();) {
    const Field field = Field::Take(record);
    if (const size_t place = PlaceOf(field); place != kNowhere) fields[place] = field;
  }
}

size_t Rows::PlaceOf(Field field) const {
  if (!field.is_item()) return places_[field.index()];
  return field.index() < item_places_.size() ? item_places_[field.index()] : kNowhere;
}

std::string Rows::Fit(std::string_view record, const std::vector<std::string>& names, bool ignore_extra_fields,
                      std::vector<Field>& fields) const {
  fields.assign(table_->columns.size(), {});
  size_t items = 0;
  bool fills_a_column = false;
  while (!record.empty()) {
    const Field field = Field::Take(record);
    items += field.is_item() ? 1 : 0;
    const size_t place = PlaceOf(field);
    if (place == kNowhere || table_->columns[place].is_generated) {
      if (ignore_extra_fields || field.is_item()) continue;
      const std::string& name = names[field.index()];
      return Reason(fmt::format(fmt::runtime(place == kNowhere ? "the table {} has no column for the field {}"
                                                               : "the table {} computes the column {} itself"),
                                table_->name.Sql(), Quoted(name)),
                    (place == kNowhere ? table_->SuggestColumn(name) + "; or " : "") +
                        "drop the field, or set extra_fields: ignore");
    }
    const Column& column = table_->columns[place];
    if (IsThere(fields[place]) && fields[place].index() != field.index()) {
      return Reason(fmt::format("the fields {} and {} both match the column {}", Quoted(names[fields[place].index()]),
                                Quoted(names[field.index()]), Quoted(column.name)),
                    "drop or rename one");
    }
    if (!field.is_plain() || column.input == Column::Input::kDate) {
      if (std::string flaw = CheckValue(field, column); !flaw.empty()) return flaw;
    }
    fields[place] = field;
    fills_a_column = true;
  }

  if (items > 0 && items != item_places_.size()) {
    return Reason(fmt::format("the record has no field names, and has {} values for the {} columns of {}", items,
                              item_places_.size(), table_->name.Sql()),
                  "name them first, as in select: {line: $} or select: {id: '$[0]'}");
  }
  if (!fills_a_column) return fmt::format("the record has no field for any column of {}", table_->name.Sql());
  for (const size_t place : table_->key) {
    Arena arena;
    if (Spell(fields[place].cell(), table_->columns[place], arena)) continue;
    return fmt::format("the record has no value for the key {}", Quoted(table_->columns[place].name));
  }
  return {};
}

std::string Rows::CheckValue(Field field, const Column& column) const {
  const std::string_view text = field.cell().text();
  if (!field.is_plain() && HasNul(field, column)) {
    return Reason(fmt::format("column {}: PostgreSQL cannot keep a NUL character in text", column.name),
                  "remove it with replace(), or load it into a bytea column");
  }
  if (column.input == Column::Input::kDate && !table_->has_date_order && StartsWithDayOrMonth(text)) {
    return Reason(fmt::format("column {}: nothing says whether a date like {} starts with the day or the month",
                              column.name, Quoted(text)),
                  "add ?options=-cDateStyle%3DDMY or ?options=-cDateStyle%3DMDY to the URL");
  }
  return {};
}

}  // namespace millrace::pg
