#pragma once

// Rows that follow one another are worked on side by side, each in a lane of a vector. Lanes take only the commonest
// case, with no branch, and leave the rest to code that goes row by row.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "data/batch.h"

namespace millrace {

inline constexpr size_t kGroup = 64;  // Rows, so that a word has a bit for each.

// `take_group(first_row)` returns a bit for each row that it has left. Those go to `take_row(row)`, in order, as do the
// rows of a group that is short or has a gap. Once most of a group is left, the rest are taken to be alike.
template <typename TakeGroup, typename TakeRow>
[[gnu::always_inline]] inline void InGroups(std::span<const Row> rows, TakeGroup take_group, TakeRow take_row) {
  for (bool lanes_pay = true; !rows.empty(); rows = rows.subspan(std::min(rows.size(), kGroup))) {
    uint64_t left = ~uint64_t{0} >> (kGroup - std::min(rows.size(), kGroup));
    if (lanes_pay && rows.size() >= kGroup && rows[kGroup - 1] - rows[0] == kGroup - 1) {
      left = take_group(rows[0]);
      lanes_pay = std::popcount(left) <= int{kGroup / 2};
    }
    for (; left != 0; left &= left - 1) take_row(rows[std::countr_zero(left)]);
  }
}

}  // namespace millrace
