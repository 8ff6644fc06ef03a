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

  // Puts a parcel's rejects in file order, and leaves each record, with all of its debts, in only the first that names
  // it. The reject of a record that a step still holds may yet gain debts, so it is put off until the step lets go.
  void Winnow(std::vector<Reject>& rejects, const Block& block, const Lineage& lineage, Totals& totals);
  bool has_put_off() const { return !put_off_.empty(); }

  void Count(const Block& block, const Lineage& lineage, Totals& totals);

  // At the end of the file: counts the records that a step let go of without redeeming them.
  void Close(Totals& totals);

 private:
  struct Held {
    int tickets = 0;
    Fate fate = Fate::kFiltered;
  };

  void PutOffHeld(std::vector<Reject>& rejects, const Lineage& lineage);

  std::map<uint64_t, Held> held_;  // Both by the record's number.
  std::map<uint64_t, Reject> put_off_;
};

}  // namespace millrace
