#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/destination.h"
#include "sinks/postgres/packed.h"
#include "sinks/postgres/table.h"

namespace millrace::pg {

// A copy of the packed records of one batch, laid out under the columns of a table.
class Rows {
 public:
  // Records that cannot fit the table are not among the rows, but are added to `misfits`.
  Rows(std::shared_ptr<const Table> table, bool ignore_extra_fields, const std::vector<std::string>& names,
       const Encoded& records, std::vector<Target::Refusal>& misfits);

  const Table& table() const { return *table_; }
  size_t size() const { return rows_.size(); }
  size_t RecordOf(size_t row) const { return rows_[row]; }
  size_t SizeOf(size_t begin, size_t end) const;  // In bytes, with the misfits around them.

  const std::vector<size_t>& columns() const { return columns_; }  // Those that any row has a field for.
  bool mixes_defaults() const { return mixes_defaults_; }          // One of them has a default that some row needs.

  // Fills `fields`, by column. Where the row has none, its cell is absent.
  void Get(size_t row, std::vector<Field>& fields) const;

 private:
  static constexpr size_t kNowhere = SIZE_MAX;

  size_t PlaceOf(Field field) const;

  // The same as Get, for any record. Returns why it does not fit, or nothing.
  std::string Fit(std::string_view record, const std::vector<std::string>& names, bool ignore_extra_fields,
                  std::vector<Field>& fields) const;
  std::string CheckValue(Field field, const Column& column) const;

  std::shared_ptr<const Table> table_;
  Encoded records_;
  std::vector<size_t> places_;       // The column for each name.
  std::vector<size_t> item_places_;  // And for each place in a record without names.
  std::vector<uint32_t> rows_;
  std::vector<size_t> columns_;
  bool mixes_defaults_ = false;
};

}  // namespace millrace::pg
