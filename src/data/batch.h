#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "data/cell.h"

namespace millrace {

using Row = uint32_t;

// What a row was made from: a record of the input, or a group of them. The engine keeps the table behind it.
using Origin = uint32_t;
inline constexpr Origin kNoOrigin = UINT32_MAX;  // Made from no record in particular, as a total is.

// A few thousand records as columns of cells. Every `Cell*` here is an array indexed by row, in which only the
// selected rows are sure to be set. A filter shrinks the selection and moves nothing.
//
// A batch owns no text. Cells, and the names of columns, live in its arena or in something that outlives it. Cells are
// never changed once a batch has been passed on, so a copy of a batch is cheap and independent.
class Batch {
 public:
  enum class Shape : uint8_t {
    kObject,  // A record is an object of the columns, without its absent cells. No two have the same name.
    kArray,   // A record is an array of the columns, without its absent cells, which come last.
    kWhole,   // One unnamed column holds each record whole: a line of text, a chunk of bytes, any JSON value.
  };

  struct Column {
    std::string_view name;
    const Cell* cells;
  };

  // Starts again with no columns and `rows` rows, all selected, each with its own index as its origin.
  void Reset(Arena& arena, Shape shape, size_t rows);

  // Returns the new column's cells, not initialised.
  Cell* AddColumn(std::string_view name = {});

  Arena& arena() const { return *arena_; }
  Shape shape() const { return shape_; }
  size_t rows() const { return rows_; }  // Selected or not.
  const std::vector<Column>& columns() const { return columns_; }

  // The rows that are still in the batch, ascending.
  std::vector<Row>& selection() { return selection_; }
  const std::vector<Row>& selection() const { return selection_; }

  Origin origin(Row row) const { return origins_ != nullptr ? origins_[row] : row; }
  void set_origins(const Origin* origins) { origins_ = origins; }

  // What follows treats a record the same whatever the shape that holds it.

  Cell Record(Row row) const;

  // The cells of a field, absent where a record lacks it or is not an object.
  const Cell* Field(std::string_view name) const;

  // The cells at an index, from 0, absent where a record is shorter or is not an array.
  const Cell* Item(size_t index) const;

  bool IsObject(Row row) const;

  // These three leave a record that is not an object as it is. They may change the shape.
  void Set(std::string_view name, const Cell* cells);  // In place if the record has the field, else at the end.
  void Drop(std::string_view name);
  void Rename(std::string_view from, std::string_view to);  // In place. It displaces a field that was called `to`.

  // Replaces every record, keeping the selection and the origins.
  void Replace(Shape shape, std::vector<Column> columns);

 private:
  // The cells of `make(row)` for each selected row.
  template <typename Make>
  const Cell* Compute(Make make) const;

  // Turns to kWhole, with each object rebuilt by `edit(row, record, builder)`.
  template <typename Edit>
  void EditObjects(Edit edit);

  const Column* Find(std::string_view name) const;
  bool IsInEveryRecord(const Column& column) const;

  Arena* arena_ = nullptr;
  Shape shape_ = Shape::kWhole;
  size_t rows_ = 0;
  std::vector<Column> columns_;
  std::vector<Row> selection_;
  const Origin* origins_ = nullptr;
};

// A row that could not be processed, and why.
struct RowError {
  Row row;
  std::string reason;
};

}  // namespace millrace
