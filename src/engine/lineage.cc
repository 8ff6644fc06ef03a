#include "engine/lineage.h"

#include <algorithm>

namespace millrace {

void Lineage::Reset(const Block& block, std::span<const TracedRecord> recalled) {
  block_ = &block;
  recalled_ = recalled;
  fates_.assign(block.records.size(), Fate::kFiltered);
  derived_.clear();
  members_.clear();
  places_.clear();
  redeemed_.clear();
  guests_.clear();
  loans_.clear();
}

Origin Lineage::Add(Derived derived) {
  derived_.push_back(derived);
  return static_cast<Origin>(fates_.size() + derived_.size() - 1);
}

Origin Lineage::Wrap(Origin origin, Derived::Kind kind, size_t note) {
  members_.push_back(origin);
  return Add({.kind = kind,
              .first = static_cast<uint32_t>(members_.size() - 1),
              .count = 1,
              .note = static_cast<uint32_t>(note)});
}

// Even one origin makes a group, since in a replay it may get other company.
Origin Lineage::Merge(std::span<const Origin> origins) {
  const auto first = static_cast<uint32_t>(members_.size());
  for (const Origin origin : origins) {
    if (origin != kNoOrigin && (members_.size() == first || members_.back() != origin)) members_.push_back(origin);
  }
  const auto count = static_cast<uint32_t>(members_.size() - first);
  return count == 0 ? kNoOrigin : Add({.kind = Derived::Kind::kGroup, .first = first, .count = count});
}

Origin Lineage::Detach(Origin origin) {
  return origin == kNoOrigin ? origin : Wrap(origin, Derived::Kind::kDetached, 0);
}

Origin Lineage::PartOf(Origin origin, const std::string& step, uint32_t index, uint32_t count) {
  places_.push_back({&step, index, count});
  return Wrap(origin, Derived::Kind::kPart, places_.size() - 1);
}

bool Lineage::IsSingle(Origin origin) const {
  return origin < fates_.size() ||
         (origin != kNoOrigin && derived_[origin - fates_.size()].kind == Derived::Kind::kPart);
}

// A ticket carries its records whole, since any of them may yet be rejected after its block is long gone.
Value Lineage::Hold(Origin origin) {
  Value ticket = Value::Array();
  for (const TracedRecord& record : RecordsOf(origin)) {
    loans_.push_back({record.number, +1});
    ticket.Append(record.Save());
  }
  return ticket;
}

Origin Lineage::Redeem(const Value& ticket) {
  std::vector<Origin> origins;
  for (const Value& saved : ticket.items()) {
    TracedRecord record = TracedRecord::Load(saved);
    loans_.push_back({record.number, -1});
    if (record.number > block_->start.records) {
      const auto own = static_cast<Origin>(record.number - block_->start.records - 1);
      origins.push_back(Wrap(own, Derived::Kind::kRedeemed, redeemed_.size()));
      redeemed_.push_back(std::move(record));
    } else {
      origins.push_back(Add({.kind = Derived::Kind::kGuest, .first = static_cast<uint32_t>(guests_.size())}));
      guests_.push_back({std::move(record)});
    }
  }
  return Merge(origins);
}

Origin Lineage::FirstLeaf(Origin origin) const {
  while (origin >= fates_.size() && derived_[origin - fates_.size()].count > 0) {
    origin = members_[derived_[origin - fates_.size()].first];
  }
  return origin;
}

const TracedRecord* Lineage::Known(Origin leaf) const {
  if (leaf >= fates_.size()) return &guests_[derived_[leaf - fates_.size()].first].record;
  return recalled_.empty() ? nullptr : &recalled_[leaf];
}

uint64_t Lineage::NumberOf(Origin origin) const {
  if (origin == kNoOrigin) return 0;
  const Origin leaf = FirstLeaf(origin);
  return leaf < fates_.size() ? block_->start.records + leaf + 1 : Known(leaf)->number;
}

uint64_t Lineage::NumberInFile(Origin origin) const {
  const TracedRecord* known = origin == kNoOrigin ? nullptr : Known(FirstLeaf(origin));
  return known != nullptr ? known->number_in_file() : NumberOf(origin);
}

TracedRecord Lineage::Describe(Origin leaf) const {
  const TracedRecord* known = Known(leaf);
  return known != nullptr ? *known : TracedRecord{block_->Describe(leaf)};
}

SourceRecord Lineage::FirstRecordOf(Origin origin) const {
  return origin == kNoOrigin ? TracedRecord() : Describe(FirstLeaf(origin));
}

void Lineage::CollectLeaves(Origin origin, Value part, bool detached, std::vector<Leaf>& leaves) const {
  if (origin == kNoOrigin) return;
  const auto add = [&](Origin leaf, const TracedRecord* known) {
    if (known == nullptr) return leaves.push_back({leaf, Intersect({}, part), detached});
    leaves.push_back({leaf, Intersect(known->parts, part), detached || known->detached});
  };
  const Derived* derived = origin < fates_.size() ? nullptr : &derived_[origin - fates_.size()];
  if (derived == nullptr || derived->kind == Derived::Kind::kGuest) return add(origin, Known(origin));
  if (derived->kind == Derived::Kind::kRedeemed) return add(members_[derived->first], &redeemed_[derived->note]);
  if (derived->kind == Derived::Kind::kPart) {
    const Place& place = places_[derived->note];
    part.Set(*place.step, Value::Array({place.index, place.count}));
  }
  for (const Origin member : std::span(members_).subspan(derived->first, derived->count)) {
    CollectLeaves(member, part, detached || derived->kind == Derived::Kind::kDetached, leaves);
  }
}

std::vector<TracedRecord> Lineage::RecordsOf(Origin origin) const {
  std::vector<Leaf> leaves;
  CollectLeaves(origin, {}, false, leaves);
  std::ranges::stable_sort(leaves, {}, [this](const Leaf& leaf) { return NumberOf(leaf.origin); });
  std::vector<TracedRecord> records;
  for (Leaf& leaf : leaves) {
    if (records.empty() || records.back().number != NumberOf(leaf.origin)) {
      records.push_back(Describe(leaf.origin));
      records.back().parts = std::move(leaf.parts);
    } else {
      Unite(records.back().parts, std::move(leaf.parts));
    }
    records.back().detached = records.back().detached || leaf.detached;
  }
  return records;
}

void Lineage::MarkDerived(Origin origin, Fate fate) {
  if (origin == kNoOrigin) return;
  Derived& derived = derived_[origin - fates_.size()];
  if (derived.fate >= fate) return;
  derived.fate = fate;
  if (derived.count == 0) guests_[derived.first].fate = fate;
  for (uint32_t i = 0; i < derived.count; ++i) Mark(members_[derived.first + i], fate);
}

}  // namespace millrace
