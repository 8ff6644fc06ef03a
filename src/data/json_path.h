#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "data/cell.h"

namespace millrace {

// A JSONPath in the style of Jayway's library, parsed once and then evaluated on cells. Cheap to copy; thread-safe.
//
//   $.a['b c'][0][-1]   keys and indexes          $.a[1:3]  $.a[0,2]  $['a','b']   slices and unions
//   $.a[*]  $.a.*       every item or member      $..price                         at any depth
//   $.a[?(@.n > 2 && @.tag in ['x', 'y'])]        $.a.length()  size, keys, min, max, sum, avg
class JsonPath {
 public:
  struct Filter;

  struct Segment {
    enum class Type : uint8_t { kKeys, kIndexes, kWildcard, kSlice, kFilter, kFunction };
    enum class Function : uint8_t { kLength, kKeys, kMin, kMax, kSum, kAverage };

    Type type = Type::kKeys;
    bool deep = false;  // After `..`: applies to the value and to everything inside it.
    bool in_brackets = false;
    std::vector<std::string> keys;
    std::vector<int64_t> indexes;  // Negative ones count from the end, as do the bounds of a slice.
    std::optional<int64_t> from;
    std::optional<int64_t> to;  // Exclusive.
    std::shared_ptr<const Filter> filter;
    Function function = Function::kLength;
  };

  // Regular expressions belong to a higher layer, so a caller that wants `=~` in filters brings them.
  using Matcher = std::function<bool(std::string_view whole_text)>;
  using PatternCompiler = std::function<Matcher(const std::string& pattern)>;

  // The leading `$` or `$.` may be left out. Throws Fault::kUsage with the place and the cause.
  static JsonPath Parse(std::string_view text, const PatternCompiler& compile_pattern = nullptr);

  const std::vector<Segment>& segments() const { return segments_; }  // None for `$`.

  // Whether the path names one place, so that Evaluate gives a value and not a list.
  bool is_definite() const;

  // Each value that the path selects.
  std::vector<Cell> Select(Cell root, Arena& arena) const;

  // Jayway's answer. A definite path gives its value, or absent; any other gives an array of what it selects, which
  // may be empty. Several keys at the end of a path give an object of those members.
  Cell Evaluate(Cell root, Arena& arena) const;

  // `root` with each selected value replaced by what `change` makes of it, in the order of the document. An absent
  // cell removes the member or item. Of two selected values one inside the other, the inner is changed first. The
  // result of a function is no place in the document, so a path that ends in one changes nothing.
  Cell Replace(Cell root, const std::function<Cell(Cell)>& change, Arena& arena) const;

  Cell Remove(Cell root, Arena& arena) const;

 private:
  friend class JsonPathParser;

  // Inside a filter, a path may start at one value and refer to the root of the whole document.
  std::vector<Cell> Select(Cell start, Cell root, Arena& arena) const;
  Cell Evaluate(Cell start, Cell root, Arena& arena) const;

  std::vector<Segment> segments_;
};

}  // namespace millrace
