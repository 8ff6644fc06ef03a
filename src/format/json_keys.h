#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/buffer.h"
#include "data/batch.h"

namespace millrace {

// The keys of the objects in one block, each with its column, and which has been seen to follow which.
//
// Between two values, a file nearly always has the same bytes as in an earlier record: `,"sku":`, with whatever spaces
// its writer likes. Such a link is parsed once, and from then on is only compared.
class KeyGraph {
 public:
  struct Key;

  struct Link {
    std::string_view text;  // From the end of a value, or the start of a record, to the next value or the end.
    Key* to;                // Null if the text closes the object.
  };

  struct Key {
    std::string_view name;
    Cell* cells = nullptr;  // Absent until they are set.
    std::vector<Link> links;
    size_t links_in = 0;
  };

  // `bytes` is the size of the text that the rows are in. It bounds the memory that sparse keys can take.
  KeyGraph(Arena& arena, size_t rows, size_t bytes);

  Arena& arena() const { return arena_; }
  Key& start() { return keys_.front(); }

  // Parses the link that `rest` of a record starts with, and adds it. The text must be padded and outlive the batch.
  // Null if it is not valid JSON there, or if there are too many keys or links for columns to pay.
  const Link* Learn(Key& from, std::string_view rest);

  // The columns in an order that keeps the order of every record. There is none if a record repeats a key, or if two
  // records disagree. Leaves the graph spent.
  std::optional<std::vector<Batch::Column>> TakeColumns();

 private:
  Key* KeyNamed(std::string_view name);

  Arena& arena_;
  size_t rows_;
  size_t max_keys_;
  size_t links_ = 0;
  std::deque<Key> keys_;  // The first stands for the start of a record.
  std::unordered_map<std::string_view, Key*> by_name_;
};

// Reads the value that the padded `rest` of a record starts with, after any white space, and removes it from `rest`.
// Absent if it is not valid. This takes any member of a record, and leaves the common kinds to faster code.
Cell TakeJsonMember(std::string_view& rest, Arena& arena);

}  // namespace millrace
