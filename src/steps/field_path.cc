#include "steps/field_path.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>

#include "base/text.h"
#include "data/json.h"

namespace millrace {
namespace {

using Names = std::span<const std::string>;

// How `object` spells `name`: exactly so if it can, else in another letter case.
std::string_view SpellingIn(Cell object, std::string_view name, Arena& arena) {
  std::string_view spelling = name;
  for (JsonCursor member(object, arena); member.Next();) {
    if (member.name() == name) return name;
    if (spelling == name && EqualsIgnoringCase(member.name(), name)) spelling = member.name();
  }
  return spelling;
}

Cell ValueAt(Cell cell, Names path, Arena& arena) {
  for (const std::string& name : path) cell = JsonMember(cell, SpellingIn(cell, name, arena), arena);
  return cell;
}

// `cell` with `value` at `path`, which an absent value removes. Nothing if the path runs into what is not an object.
std::optional<Cell> WithValueAt(Cell cell, Names path, Cell value, Arena& arena) {
  if (path.empty()) return value;
  if (!cell.is_object() && !cell.is_null()) return std::nullopt;
  const std::string_view name = SpellingIn(cell, path.front(), arena);
  const Cell before = JsonMember(cell, name, arena);
  const std::optional<Cell> after = WithValueAt(before, path.subspan(1), value, arena);
  if (!after) return std::nullopt;

  thread_local JsonBuilder builder;
  builder.StartObject();
  for (JsonCursor member(cell, arena); member.Next();) {
    builder.Add(member.name(), member.name() == name ? *after : member.value());
  }
  if (before.kind == Kind::kAbsent) builder.Add(name, *after);
  return builder.Finish(arena);
}

bool AnyPresent(const Batch& batch, const Cell* cells) {
  return std::ranges::any_of(batch.selection(), [&](Row row) { return cells[row].kind != Kind::kAbsent; });
}

}  // namespace

FieldPath::FieldPath(const std::string& name)
    : expected_(name),
      optional_(name, FieldName::Presence::kOptional),
      outer_(name.substr(0, name.find('.')), FieldName::Presence::kOptional) {
  const std::vector<std::string_view> parts = Split(name, '.');
  const auto is_name = [](std::string_view part) { return !part.empty() && part == Trim(part); };  // Not "No. of days".
  if (std::ranges::all_of(parts, is_name)) inner_.assign(parts.begin() + 1, parts.end());
}

const Cell* FieldPath::Read(const Batch& batch, const RecordContext& context) const {
  if (inner_.empty()) return expected_.Read(batch, context);
  const Cell* flat = optional_.Read(batch, context);
  const Cell* outer = outer_.Read(batch, context);
  Cell* cells = batch.arena().AllocateArray<Cell>(batch.rows());
  for (const Row row : batch.selection()) {
    cells[row] = flat[row].kind != Kind::kAbsent ? flat[row] : ValueAt(outer[row], inner_, batch.arena());
  }
  return AnyPresent(batch, cells) ? cells : expected_.Read(batch, context);  // For its warning.
}

void FieldPath::Set(Batch& batch, const Cell* cells, const RecordContext& context,
                    std::vector<RowError>& errors) const {
  optional_.Respell(batch, context);
  if (inner_.empty()) return batch.Set(text(), cells);

  outer_.Respell(batch, context);
  const Cell* old_flat = batch.Field(text());
  const Cell* old_outer = batch.Field(outer_.text());
  Cell* flat = batch.arena().AllocateArray<Cell>(batch.rows());
  Cell* outer = batch.arena().AllocateArray<Cell>(batch.rows());
  for (const Row row : batch.selection()) {
    const bool is_flat = old_flat[row].kind != Kind::kAbsent;
    const auto edited = is_flat ? old_outer[row] : WithValueAt(old_outer[row], inner_, cells[row], batch.arena());
    if (!edited) errors.push_back({row, fmt::format("{} leads into a value that is not an object", text())});
    flat[row] = is_flat ? cells[row] : Cell::Absent();
    outer[row] = edited.value_or(old_outer[row]);
  }
  if (AnyPresent(batch, flat)) batch.Set(text(), flat);
  if (AnyPresent(batch, outer)) batch.Set(outer_.text(), outer);
}

void FieldPath::Drop(Batch& batch, const RecordContext& context) const {
  const bool is_present = AnyPresent(batch, Read(batch, context));
  optional_.Respell(batch, context);
  batch.Drop(text());
  if (inner_.empty() || !is_present) return;

  outer_.Respell(batch, context);
  const Cell* before = batch.Field(outer_.text());
  Cell* after = batch.arena().AllocateArray<Cell>(batch.rows());
  for (const Row row : batch.selection()) {
    const bool has_it = ValueAt(before[row], inner_, batch.arena()).kind != Kind::kAbsent;
    after[row] = has_it ? *WithValueAt(before[row], inner_, Cell::Absent(), batch.arena()) : before[row];
  }
  if (AnyPresent(batch, after)) batch.Set(outer_.text(), after);
}

}  // namespace millrace
