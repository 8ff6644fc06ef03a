#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "engine/lineage.h"
#include "engine/sink.h"
#include "state/ledger.h"

namespace millrace {

// Counts each record of the open file once. A record that a step is holding is counted when the last ticket for it has
// been redeemed; until then its fate so far is remembered here, and in every commit.
class Tally {
 public:
  void Restore(const Value& saved);
  Value Save() const;

  // Puts a parcel's rejects in file order, and leaves each record in only the first that names it.
  void Winnow(std::vector<Reject>& rejects, Totals& totals) const;

  void Count(const Block& block, const Lineage& lineage, Totals& totals);

  // At the end of the file: counts the records that a step let go of without redeeming them.
  void Close(Totals& totals);

 private:
  struct Held {
    int tickets = 0;
    Fate fate = Fate::kFiltered;
  };

  std::map<uint64_t, Held> held_;  // By the record's number.
};

}  // namespace millrace
