#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/buffer.h"
#include "data/cell.h"
#include "data/json_path.h"

namespace millrace {

// The condition inside [?(...)], as a tree.
struct JsonPath::Filter {
  enum class Operator : uint8_t {
    // Over `terms`.
    kAnd,
    kOr,
    kNot,
    // Over `left`.
    kExists,
    kMatches,
    // Over `left` and `right`.
    kEqual,
    kNotEqual,
    kIdentical,
    kNotIdentical,
    kLess,
    kLessOrEqual,
    kGreater,
    kGreaterOrEqual,
    kIn,
    kNotIn,
    kContains,
    kAll,
    kSubsetOf,
    kAnyOf,
    kNoneOf,
    kSize,
    kEmpty,
  };

  // A path, or else a literal.
  struct Operand {
    std::optional<JsonPath> path;
    bool from_root = false;
    Kind kind = Kind::kAbsent;
    Buffer literal;
  };

  // `current` is what @ stands for, and `root` is $.
  bool Accepts(Cell current, Cell root, Arena& arena) const;

  Operator op = Operator::kExists;
  std::vector<Filter> terms;
  Operand left;
  Operand right;
  Matcher matcher;
};

}  // namespace millrace
