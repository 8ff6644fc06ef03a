#pragma once

#include <string>
#include <string_view>

#include "base/decimal.h"
#include "expr/expression.h"

namespace millrace {

// The running value of one aggregate call in one group. Null and blank text are passed over.
//
// A record counts in every call or in none, so adding is in two halves, of which only the first can fail.
class Accumulator {
 public:
  struct Change {
    Decimal sum;
    bool counts = false;
    bool replaces = false;
  };

  // Throws Fault::kBadRecord.
  Change Prepare(const AggregateCall& call, Cell value) const;
  void Apply(const Change& change, Cell value);

  // Throws Fault::kBadRecord.
  Cell Result(const AggregateCall& call, Arena& arena) const;

  void Save(std::string& packed) const;
  void Restore(std::string_view& packed);

 private:
  void Keep(Cell value);
  Cell kept() const;

  Decimal sum_;
  int64_t count_ = 0;
  Kind kind_ = Kind::kNull;
  std::string padded_;  // The text of the value that min, max, first or last has kept.
};

}  // namespace millrace
