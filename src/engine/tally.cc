#include "engine/tally.h"

#include <algorithm>
#include <array>
#include <unordered_set>

namespace millrace {
namespace {

void Add(Fate fate, uint64_t count, Totals& totals) {
  (fate == Fate::kFiltered ? totals.filtered : fate == Fate::kDelivered ? totals.delivered : totals.rejected) += count;
  if (fate == Fate::kRejectedAtParse) totals.rejected_at_parse += count;
}

}  // namespace

void Tally::Restore(const Value& saved) {
  held_.clear();
  for (const Value& entry : saved.items()) {
    const std::vector<Value>& field = entry.items();
    held_[field[0].uint64()] = {static_cast<int>(field[1].int64()), static_cast<Fate>(field[2].int64())};
  }
}

Value Tally::Save() const {
  Value saved;
  for (const auto& [number, held] : held_) {
    saved.Append(Value::Array({number, held.tickets, static_cast<int>(held.fate)}));
  }
  return saved;
}

void Tally::Winnow(std::vector<Reject>& rejects, Totals& totals) const {
  // Rows made from no record are numbered 0, and come after the records that they sum up.
  std::ranges::stable_sort(rejects, {}, [](const Reject& reject) { return reject.records[0].number - 1; });
  std::unordered_set<uint64_t> seen;
  std::vector<Reject> kept;
  for (Reject& reject : rejects) {
    const uint64_t first = reject.records[0].number;
    totals.rejected_results += first == 0 ? 1 : 0;
    std::erase_if(reject.records, [&](const SourceRecord& record) {
      const auto held = held_.find(record.number);
      return record.number != 0 &&
             ((held != held_.end() && held->second.fate >= Fate::kRejected) || !seen.insert(record.number).second);
    });
    if (!reject.records.empty()) {
      kept.push_back(std::move(reject));
    } else if (!kept.empty() && kept.back().records[0].number == first) {
      constexpr size_t kLongReason = 1000;
      std::string& reason = kept.back().reason;
      if (reason.size() < kLongReason && reason.find(reject.reason) == std::string::npos) {
        reason += "; also " + reject.reason;
      }
    }
  }
  rejects = std::move(kept);
}

void Tally::Count(const Block& block, const Lineage& lineage, Totals& totals) {
  const std::span<const Fate> fates = lineage.fates();
  std::array<uint64_t, 4> counts{};
  for (size_t fate = 0, left = fates.size(); fate < counts.size() && left > 0; left -= counts[fate++]) {
    counts[fate] = std::ranges::count(fates, static_cast<Fate>(fate));
  }

  for (const Lineage::Loan& loan : lineage.loans()) {
    const auto [held, is_new] = held_.try_emplace(loan.number);
    held->second.tickets += loan.change;
    if (!is_new) continue;
    held->second.fate = fates[loan.number - block.start.records - 1];
    --counts[static_cast<size_t>(held->second.fate)];
  }
  for (const Lineage::Guest& guest : lineage.guests()) {
    Fate& fate = held_[guest.record.number].fate;
    fate = std::max(fate, guest.fate);
  }
  for (const Lineage::Loan& loan : lineage.loans()) {
    const auto held = held_.find(loan.number);
    if (held == held_.end() || held->second.tickets > 0) continue;
    ++counts[static_cast<size_t>(held->second.fate)];
    held_.erase(held);
  }
  for (size_t fate = 0; fate < counts.size(); ++fate) Add(static_cast<Fate>(fate), counts[fate], totals);
}

void Tally::Close(Totals& totals) {
  for (const auto& [number, held] : std::exchange(held_, {})) Add(held.fate, 1, totals);
}

}  // namespace millrace
