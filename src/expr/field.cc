#include "expr/field.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "data/json.h"

namespace millrace {
namespace {

// `cells` if none is absent; else a copy with `fill(row)` in each gap.
template <typename Fill>
const Cell* FillGaps(const Batch& batch, const Cell* cells, Fill fill) {
  const auto is_gap = [&](Row row) { return cells[row].kind == Kind::kAbsent; };
  if (std::ranges::none_of(batch.selection(), is_gap)) return cells;
  Cell* filled = batch.arena().AllocateArray<Cell>(batch.rows());
  for (const Row row : batch.selection()) filled[row] = is_gap(row) ? fill(row) : cells[row];
  return filled;
}

// The first member of a record that is called `name` in any letter case.
struct Spelling {
  std::string_view name;
  Cell value = Cell::Absent();
};

Spelling FindSpelling(const Batch& batch, Row row, std::string_view name) {
  if (batch.shape() == Batch::Shape::kObject) {
    for (const Batch::Column& column : batch.columns()) {
      const Cell value = column.cells[row];
      if (value.kind != Kind::kAbsent && EqualsIgnoringCase(column.name, name)) return {column.name, value};
    }
  } else if (batch.IsObject(row)) {
    for (JsonCursor member(batch.Record(row), batch.arena()); member.Next();) {
      if (EqualsIgnoringCase(member.name(), name)) return {member.name(), member.value()};
    }
  }
  return {};
}

bool MayHaveOtherSpelling(const Batch& batch, std::string_view name) {
  return batch.shape() == Batch::Shape::kWhole || std::ranges::any_of(batch.columns(), [&](const auto& column) {
           return column.name != name && EqualsIgnoringCase(column.name, name);
         });
}

std::string HintForMissing(const Batch& batch, std::string_view name) {
  const Row row = batch.selection().front();
  if (!batch.IsObject(row)) return "these records have no named fields: use $ for all of one, or $[0] for an item";
  std::vector<std::string_view> names;
  for (JsonCursor member(batch.Record(row), batch.arena()); member.Next();) names.push_back(member.name());
  if (const auto closest = ClosestMatch(name, names)) return fmt::format("did you mean {}?", Quoted(*closest));
  return fmt::format("if it is meant as text, write \"'{}'\"; the fields are {}", name, Quoted(Join(names, ", ")));
}

}  // namespace

FieldName::FieldName(std::string name, Presence presence)
    : name_(std::move(name)), warned_(std::make_shared<std::atomic_flag>()) {
  if (presence == Presence::kOptional) warned_->test_and_set();
}

const Cell* FieldName::Read(const Batch& batch, const RecordContext& context) const {
  const Cell* cells = WithOtherSpellings(batch, batch.Field(name_));
  WarnIfMissing(batch, cells, context);
  return cells;
}

void FieldName::Respell(Batch& batch, const RecordContext& context) const {
  if (!MayHaveOtherSpelling(batch, name_) && warned_->test()) return;
  const Cell* exact = batch.Field(name_);
  const Cell* found = WithOtherSpellings(batch, exact);
  WarnIfMissing(batch, found, context);
  const auto differs = [&](Row row) { return found[row].kind != exact[row].kind; };
  if (found == exact || std::ranges::none_of(batch.selection(), differs)) return;

  const std::string_view first = FindSpelling(batch, batch.selection().front(), name_).name;
  const auto like_first = [&](Row row) { return differs(row) && FindSpelling(batch, row, name_).name == first; };
  if (std::ranges::all_of(batch.selection(), like_first)) return batch.Rename(first, name_);

  JsonBuilder builder;
  Cell* records = batch.arena().AllocateArray<Cell>(batch.rows());
  for (const Row row : batch.selection()) {
    records[row] = batch.Record(row);
    if (!differs(row)) continue;
    const std::string_view other = FindSpelling(batch, row, name_).name;
    builder.StartObject();
    for (JsonCursor member(records[row], batch.arena()); member.Next();) {
      builder.Add(member.name() == other ? name_ : member.name(), member.value());
    }
    records[row] = builder.Finish(batch.arena());
  }
  batch.Replace(Batch::Shape::kWhole, {{{}, records}});
}

const Cell* FieldName::WithOtherSpellings(const Batch& batch, const Cell* cells) const {
  if (!MayHaveOtherSpelling(batch, name_)) return cells;
  return FillGaps(batch, cells, [&](Row row) { return FindSpelling(batch, row, name_).value; });
}

void FieldName::WarnIfMissing(const Batch& batch, const Cell* cells, const RecordContext& context) const {
  const auto is_present = [&](Row row) { return cells[row].kind != Kind::kAbsent; };
  if (batch.selection().empty() || warned_->test() || std::ranges::any_of(batch.selection(), is_present)) return;
  if (warned_->test_and_set()) return;
  LogWarning("{}: the flow names a field {}, which record {} and its neighbours do not have ({})", context.file().name,
             Quoted(name_), context.RecordNumber(batch.origin(batch.selection().front())),
             HintForMissing(batch, name_));
}

const Cell* AbsentAsNull(const Batch& batch, const Cell* cells) {
  return FillGaps(batch, cells, [](Row) { return Cell::Null(); });
}

}  // namespace millrace
