#pragma once

#include <algorithm>
#include <cstdint>

#include "data/json_path.h"

namespace millrace {

// What a segment selects at one value, leaving aside the descent of a deep one. It is the same whether the value is
// text or a tree, which `value` hides behind these:
//
//   is_object(), is_array(), size()            its shape
//   Passes(filter), ChildPasses(filter, at)    tests
//   Take(), TakeChild(at), TakeMember(name)    to select it or a part of it; a member may be missing
template <typename Picker>
void Pick(const JsonPath::Segment& segment, Picker value) {
  using enum JsonPath::Segment::Type;
  const int64_t items = value.is_array() ? value.size() : 0;
  const auto from_start = [&](int64_t index) { return index < 0 ? index + items : index; };
  const auto take_range = [&](int64_t begin, int64_t end) {
    for (int64_t at = std::max<int64_t>(begin, 0); at < end; ++at) value.TakeChild(at);
  };
  switch (segment.type) {
    case kKeys:
      for (const std::string& key : segment.keys) {
        if (value.is_object()) value.TakeMember(key);
      }
      break;
    case kIndexes:
      for (const int64_t index : segment.indexes) {
        if (from_start(index) >= 0 && from_start(index) < items) value.TakeChild(from_start(index));
      }
      break;
    case kSlice:
      take_range(from_start(segment.from.value_or(0)), std::min(from_start(segment.to.value_or(items)), items));
      break;
    case kWildcard:
      take_range(0, value.size());
      break;
    case kFilter:
      // An object is tested itself, and an array by its items, which a deep walk comes to anyway.
      if (value.is_object() && value.Passes(*segment.filter)) value.Take();
      for (int64_t at = 0; at < items && !segment.deep; ++at) {
        if (value.ChildPasses(*segment.filter, at)) value.TakeChild(at);
      }
      break;
    case kFunction:
      break;
  }
}

}  // namespace millrace
