#include "engine/lineage.h"

#include <algorithm>

#include "data/json.h"

namespace millrace {

void Lineage::Reset(const Block& block) {
  block_ = &block;
  fates_.assign(block.records.size(), Fate::kFiltered);
  derived_.clear();
  members_.clear();
  guests_.clear();
  loans_.clear();
}

Origin Lineage::Add(Derived derived) {
  derived_.push_back(derived);
  return static_cast<Origin>(fates_.size() + derived_.size() - 1);
}

Origin Lineage::Merge(std::span<const Origin> origins) {
  const auto first = static_cast<uint32_t>(members_.size());
  for (const Origin origin : origins) {
    if (origin != kNoOrigin && (members_.size() == first || members_.back() != origin)) members_.push_back(origin);
  }
  const auto count = static_cast<uint32_t>(members_.size() - first);
  return count == 0 ? kNoOrigin : count == 1 ? members_.back() : Add({first, count});
}

// A ticket carries its records whole, since any of them may yet be rejected after its block is long gone.
Value Lineage::Hold(Origin origin) {
  Value ticket = Value::Array();
  for (const SourceRecord& record : RecordsOf(origin)) {
    loans_.push_back({record.number, +1});
    ticket.Append(Value::Array(
        {record.number, record.line, record.offset, record.is_text, record.is_text ? record.raw : Base64(record.raw)}));
  }
  return ticket;
}

Origin Lineage::Redeem(const Value& ticket) {
  std::vector<Origin> origins;
  for (const Value& saved : ticket.items()) {
    const std::vector<Value>& field = saved.items();
    const uint64_t number = field[0].uint64();
    loans_.push_back({number, -1});
    if (number > block_->start.records) {
      origins.push_back(static_cast<Origin>(number - block_->start.records - 1));
      continue;
    }
    const bool is_text = field[3].boolean();
    std::string raw = is_text ? field[4].text() : FromBase64(field[4].text()).value_or("");
    origins.push_back(Add({static_cast<uint32_t>(guests_.size())}));
    guests_.push_back({{number, field[1].uint64(), field[2].uint64(), std::move(raw), is_text}});
  }
  return Merge(origins);
}

Origin Lineage::FirstLeaf(Origin origin) const {
  while (origin >= fates_.size() && derived_[origin - fates_.size()].count > 0) {
    origin = members_[derived_[origin - fates_.size()].first];
  }
  return origin;
}

uint64_t Lineage::NumberOf(Origin origin) const {
  if (origin == kNoOrigin) return 0;
  const Origin leaf = FirstLeaf(origin);
  if (leaf < fates_.size()) return block_->start.records + leaf + 1;
  return guests_[derived_[leaf - fates_.size()].first].record.number;
}

SourceRecord Lineage::Describe(Origin leaf) const {
  return leaf < fates_.size() ? block_->Describe(leaf) : guests_[derived_[leaf - fates_.size()].first].record;
}

SourceRecord Lineage::FirstRecordOf(Origin origin) const {
  return origin == kNoOrigin ? SourceRecord() : Describe(FirstLeaf(origin));
}

void Lineage::CollectLeaves(Origin origin, std::vector<Origin>& leaves) const {
  if (origin == kNoOrigin) return;
  if (origin < fates_.size() || derived_[origin - fates_.size()].count == 0) return leaves.push_back(origin);
  const Derived& group = derived_[origin - fates_.size()];
  for (const Origin member : std::span(members_).subspan(group.first, group.count)) CollectLeaves(member, leaves);
}

std::vector<SourceRecord> Lineage::RecordsOf(Origin origin) const {
  std::vector<Origin> leaves;
  CollectLeaves(origin, leaves);
  const auto number = [this](Origin leaf) { return NumberOf(leaf); };
  std::ranges::sort(leaves, {}, number);
  leaves.erase(std::ranges::unique(leaves, {}, number).begin(), leaves.end());
  std::vector<SourceRecord> records;
  records.reserve(leaves.size());
  for (const Origin leaf : leaves) records.push_back(Describe(leaf));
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
