#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "data/batch.h"
#include "data/value.h"
#include "engine/debt.h"
#include "format/block.h"

namespace millrace {

// What became of an input record. Of several fates, the one that comes last here counts.
enum class Fate : uint8_t { kFiltered, kDelivered, kRejected, kRejectedAtParse };

// Traces the rows of one parcel back to the input records that they were made from. Origins below the block's count of
// records are those records. The rest stand for groups of origins, for parts of one, and for records that a step
// kept from earlier blocks.
class Lineage {
 public:
  // A record that steps have held or redeemed in this parcel.
  struct Loan {
    uint64_t number;
    int change;  // In the count of its tickets.
  };

  struct Guest {
    TracedRecord record;
    Fate fate = Fate::kFiltered;
  };

  // In a replay, `recalled` tells of each record of the block.
  void Reset(const Block& block, std::span<const TracedRecord> recalled = {});

  // As in Outlet.
  Origin Merge(std::span<const Origin> origins);
  Value Hold(Origin origin);
  Origin Redeem(const Value& ticket);
  Origin Detach(Origin origin);
  uint64_t NumberOf(Origin origin) const;
  uint64_t NumberInFile(Origin origin) const;

  // Whether it is one record or a part of one, which a replay of that record alone would come to again.
  bool IsSingle(Origin origin) const;

  // Row `index` of the `count` that `step` has made of a single one.
  Origin PartOf(Origin origin, const std::string& step, uint32_t index, uint32_t count);

  void Mark(Origin origin, Fate fate) {
    if (origin >= fates_.size()) return MarkDerived(origin, fate);
    if (fates_[origin] < fate) fates_[origin] = fate;
  }

  // The records behind an origin, each once, in file order.
  std::vector<TracedRecord> RecordsOf(Origin origin) const;
  SourceRecord FirstRecordOf(Origin origin) const;

  std::span<const Fate> fates() const { return fates_; }  // Of the block's own records.
  std::span<const Guest> guests() const { return guests_; }
  std::span<const Loan> loans() const { return loans_; }

 private:
  struct Derived {
    enum class Kind : uint8_t { kGuest, kGroup, kDetached, kPart, kRedeemed };

    Kind kind;
    Fate fate = Fate::kFiltered;
    uint32_t first = 0;  // In guests_ for a guest, and otherwise in members_.
    uint32_t count = 0;  // Of members, which is 1 for the last three kinds.
    uint32_t note = 0;   // In places_ for a part, and in redeemed_ for a record of this block that was held.
  };

  struct Place {
    const std::string* step;
    uint32_t index;
    uint32_t count;
  };

  struct Leaf {
    Origin origin;
    Parts parts;
    bool detached;
  };

  Origin Add(Derived derived);
  Origin Wrap(Origin origin, Derived::Kind kind, size_t note);
  Origin FirstLeaf(Origin origin) const;
  const TracedRecord* Known(Origin leaf) const;  // Null for a record that only the block can describe.
  TracedRecord Describe(Origin leaf) const;
  void CollectLeaves(Origin origin, Value part, bool detached, std::vector<Leaf>& leaves) const;
  void MarkDerived(Origin origin, Fate fate);

  const Block* block_ = nullptr;
  std::span<const TracedRecord> recalled_;
  std::vector<Fate> fates_;
  std::vector<Derived> derived_;
  std::vector<Origin> members_;
  std::vector<Place> places_;
  std::vector<TracedRecord> redeemed_;
  std::vector<Guest> guests_;
  std::vector<Loan> loans_;
};

}  // namespace millrace
