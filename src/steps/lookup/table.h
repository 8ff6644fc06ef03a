#pragma once

#include <tsl/robin_map.h>

#include <optional>
#include <string>
#include <vector>

#include "format/read_options.h"
#include "steps/key.h"
#include "steps/projection.h"
#include "storage/storage.h"

namespace millrace {

// The rows of a small file, by key. Never changed once it is made.
class LookupTable {
 public:
  struct Options {
    std::string file;  // For messages.
    ReadOptions read;
    uint64_t max_size;
    std::vector<std::string> key;
    Projection fields;  // If it has no names: every column but those of the key.
  };

  // Reads all of the file. Throws an Error at the first thing that is wrong with it, since a row that is left out would
  // show only as records that find no match.
  LookupTable(const Location& location, const Options& options);

  const std::string& file() const { return file_; }
  const std::vector<std::string>& names() const { return names_; }

  std::optional<size_t> Find(const Key& key) const;
  Cell At(size_t row, size_t field) const { return row < columns_[field].size() ? columns_[field][row] : Cell::Null(); }

 private:
  class Loader;

  std::string file_;
  std::vector<std::string> names_;
  std::vector<std::vector<Cell>> columns_;  // Each ends at the last row that has its field.
  tsl::robin_map<Key, size_t, Key::Hash> rows_;
  Arena text_;
};

// As in: sku "A-1" and size 40
std::string DescribeKey(std::span<const Batch::Column> columns, Row row);

}  // namespace millrace
