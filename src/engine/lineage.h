#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "data/batch.h"
#include "data/value.h"
#include "format/block.h"

namespace millrace {

// What became of an input record. Of several fates, the one that comes last here counts.
enum class Fate : uint8_t { kFiltered, kDelivered, kRejected, kRejectedAtParse };

// Traces the rows of one parcel back to the input records that they were made from. Origins below the block's count of
// records are those records. The rest stand for groups of origins, and for records that a step kept from earlier
// blocks.
class Lineage {
 public:
  // A record that steps have held or redeemed in this parcel.
  struct Loan {
    uint64_t number;
    int change;  // In the count of its tickets.
  };

  struct Guest {
    SourceRecord record;
    Fate fate = Fate::kFiltered;
  };

  void Reset(const Block& block);

  // As in Outlet.
  Origin Merge(std::span<const Origin> origins);
  Value Hold(Origin origin);
  Origin Redeem(const Value& ticket);
  uint64_t NumberOf(Origin origin) const;

  void Mark(Origin origin, Fate fate) {
    if (origin >= fates_.size()) return MarkDerived(origin, fate);
    if (fates_[origin] < fate) fates_[origin] = fate;
  }

  // The records behind an origin, each once, in file order.
  std::vector<SourceRecord> RecordsOf(Origin origin) const;
  SourceRecord FirstRecordOf(Origin origin) const;

  std::span<const Fate> fates() const { return fates_; }  // Of the block's own records.
  std::span<const Guest> guests() const { return guests_; }
  std::span<const Loan> loans() const { return loans_; }

 private:
  // A guest if it has no members.
  struct Derived {
    uint32_t first;  // In members_, or in guests_.
    uint32_t count = 0;
    Fate fate = Fate::kFiltered;
  };

  Origin Add(Derived derived);
  Origin FirstLeaf(Origin origin) const;
  SourceRecord Describe(Origin leaf) const;
  void CollectLeaves(Origin origin, std::vector<Origin>& leaves) const;
  void MarkDerived(Origin origin, Fate fate);

  const Block* block_ = nullptr;
  std::vector<Fate> fates_;
  std::vector<Derived> derived_;
  std::vector<Origin> members_;
  std::vector<Guest> guests_;
  std::vector<Loan> loans_;
};

}  // namespace millrace
