#include "data/batch.h"

#include <algorithm>
#include <numeric>

#include "data/json.h"

namespace millrace {

template <typename Make>
const Cell* Batch::Compute(Make make) const {
  Cell* cells = arena_->AllocateArray<Cell>(rows_);
  for (const Row row : selection_) cells[row] = make(row);
  return cells;
}

template <typename Edit>
void Batch::EditObjects(Edit edit) {
  JsonBuilder builder;
  const Cell* records = Compute([&](Row row) {
    const Cell record = Record(row);
    if (!record.is_object()) return record;
    builder.StartObject();
    edit(row, record, builder);
    return builder.Finish(*arena_);
  });
  Replace(Shape::kWhole, {{{}, records}});
}

void Batch::Reset(Arena& arena, Shape shape, size_t rows) {
  arena_ = &arena;
  shape_ = shape;
  rows_ = rows;
  columns_.clear();
  selection_.resize(rows);
  std::iota(selection_.begin(), selection_.end(), Row{0});
  origins_ = nullptr;
}

Cell* Batch::AddColumn(std::string_view name) {
  Cell* cells = arena_->AllocateArray<Cell>(rows_);
  columns_.push_back({name, cells});
  return cells;
}

Cell Batch::Record(Row row) const {
  if (shape_ == Shape::kWhole) return columns_[0].cells[row];
  thread_local JsonBuilder builder;
  shape_ == Shape::kObject ? builder.StartObject() : builder.StartArray();
  for (const Column& column : columns_) builder.Add(column.name, column.cells[row]);
  return builder.Finish(*arena_);
}

const Cell* Batch::Field(std::string_view name) const {
  if (shape_ == Shape::kWhole) return Compute([&](Row row) { return JsonMember(Record(row), name, *arena_); });
  if (const Column* column = Find(name)) return column->cells;
  return Compute([](Row) { return Cell::Absent(); });
}

const Cell* Batch::Item(size_t index) const {
  if (shape_ == Shape::kWhole) return Compute([&](Row row) { return JsonItem(Record(row), index, *arena_); });
  if (shape_ == Shape::kArray && index < columns_.size()) return columns_[index].cells;
  return Compute([](Row) { return Cell::Absent(); });
}

bool Batch::IsObject(Row row) const {
  return shape_ == Shape::kObject || (shape_ == Shape::kWhole && columns_[0].cells[row].is_object());
}

// Columns give every record the same order of fields. Where an edit would put a field in one place for some records
// and in another for the rest, Set and Rename go over to whole records.

void Batch::Set(std::string_view name, const Cell* cells) {
  if (shape_ == Shape::kArray) return;
  if (shape_ == Shape::kObject) {
    const Column* column = Find(name);
    if (column == nullptr) {
      columns_.push_back({arena_->Copy(name), cells});
      return;
    }
    if (column == &columns_.back() || IsInEveryRecord(*column)) {
      columns_[column - columns_.data()].cells = cells;
      return;
    }
  }
  EditObjects([&](Row row, Cell record, JsonBuilder& builder) {
    bool placed = false;
    for (JsonCursor member(record, *arena_); member.Next();) {
      if (member.name() != name) {
        builder.Add(member.name(), member.value());
      } else if (!std::exchange(placed, true)) {
        builder.Add(name, cells[row]);
      }
    }
    if (!placed) builder.Add(name, cells[row]);
  });
}

void Batch::Drop(std::string_view name) {
  if (shape_ == Shape::kObject) std::erase_if(columns_, [&](const Column& column) { return column.name == name; });
  if (shape_ != Shape::kWhole) return;
  EditObjects([&](Row, Cell record, JsonBuilder& builder) {
    for (JsonCursor member(record, *arena_); member.Next();) {
      if (member.name() != name) builder.Add(member.name(), member.value());
    }
  });
}

void Batch::Rename(std::string_view from, std::string_view to) {
  if (shape_ == Shape::kArray || from == to) return;
  if (shape_ == Shape::kObject) {
    const Column* column = Find(from);
    if (column == nullptr) return;
    if (Find(to) == nullptr || IsInEveryRecord(*column)) {
      Drop(to);
      columns_[Find(from) - columns_.data()].name = arena_->Copy(to);
      return;
    }
  }
  EditObjects([&](Row, Cell record, JsonBuilder& builder) {
    const bool displaces = JsonMember(record, from, *arena_).kind != Kind::kAbsent;
    for (JsonCursor member(record, *arena_); member.Next();) {
      if (displaces && member.name() == to) continue;
      builder.Add(member.name() == from ? to : member.name(), member.value());
    }
  });
}

void Batch::Replace(Shape shape, std::vector<Column> columns) {
  shape_ = shape;
  columns_ = std::move(columns);
}

const Batch::Column* Batch::Find(std::string_view name) const {
  if (shape_ != Shape::kObject) return nullptr;
  const auto found = std::ranges::find(columns_, name, &Column::name);
  return found != columns_.end() ? &*found : nullptr;
}

bool Batch::IsInEveryRecord(const Column& column) const {
  return std::ranges::none_of(selection_, [&](Row row) { return column.cells[row].kind == Kind::kAbsent; });
}

}  // namespace millrace
