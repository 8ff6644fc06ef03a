#pragma once

#include <map>
#include <span>
#include <string>

#include "engine/parcel.h"

namespace millrace {

// Adds to rejects what a replay needs. It does nothing for a flow that has no replays.
class DebtBook {
 public:
  explicit DebtBook(const Flow& flow);

  // Before Tally::Winnow, which adds up the debts of each record.
  void Charge(std::span<Reject> rejects, const OpenFile& file) const;

  // After it. `results` rows that were made from no record have been rejected before these.
  void Stamp(std::span<Reject> rejects, const OpenFile& file, uint64_t results) const;

 private:
  const Flow& flow_;
  std::map<std::string, Route> routes_;
};

}  // namespace millrace
