#pragma once

// Cells as bytes: to tell records apart, and to save them.

#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "data/batch.h"

namespace millrace {

// Stands for some values of a row, as a hash of 128 bits. Among a billion keys, the odds that two different ones share
// it are below 1 in 10^20. It is saved, so it must never change.
struct Key {
  struct Hash {
    size_t operator()(const Key& key) const { return uint64_t{key.words[0]} << 32 | key.words[1]; }
  };

  bool is_null() const { return *this == Key(); }  // Every value was.
  bool operator==(const Key& other) const { return std::memcmp(words, other.words, sizeof words) == 0; }

  uint32_t words[4];  // Not wider, so that a slot of a hash table needs no padding.
};

// The key of each selected row, indexed by row. A file gives the same keys whether or not its columns are typed: 7, 7.0
// and "7" are one value, and so are null and blank text.
const Key* KeysOf(const Batch& batch, std::span<const Batch::Column> columns);

Key KeyOf(std::span<const Cell> values);

// Appends a cell exactly. Its text needs no padding.
void Pack(Cell cell, std::string& packed);

// Takes the first cell off `packed`, as a view of it. Throws Fault::kCorrupt if there is none.
Cell Unpack(std::string_view& packed);

}  // namespace millrace
