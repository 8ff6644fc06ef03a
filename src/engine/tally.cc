#include "engine/tally.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/log.h"
#include "base/utf8.h"

namespace millrace {
namespace {

void Add(Fate fate, uint64_t count, Totals& totals) {
  (fate == Fate::kFiltered ? totals.filtered : fate == Fate::kDelivered ? totals.delivered : totals.rejected) += count;
  if (fate == Fate::kRejectedAtParse) totals.rejected_at_parse += count;
}

// A piece of fixed size is counted in the lanes of a vector.
std::array<uint64_t, 4> CountEach(std::span<const Fate> fates) {
  constexpr size_t kPiece = 128;
  std::array<uint64_t, 4> counts{};
  for (; fates.size() >= kPiece; fates = fates.subspan(kPiece)) {
    for (size_t fate = 0; fate < counts.size(); ++fate) {
      uint8_t count = 0;
      for (const Fate each : fates.first<kPiece>()) count += each == static_cast<Fate>(fate) ? 1 : 0;
      counts[fate] += count;
    }
  }
  for (const Fate fate : fates) ++counts[static_cast<size_t>(fate)];
  return counts;
}

Value SaveReject(const Reject& reject) {
  Value debts = Value::Array();
  for (const Debt& debt : reject.records[0].debts) debts.Append(debt.Save());
  return Value::Object({{"stage", static_cast<int>(reject.stage)},
                        {"node", reject.node},
                        {"reason", AsUtf8(MaskSecrets(reject.reason))},
                        {"record", reject.records[0].Save()},
                        {"debts", std::move(debts)}});
}

Reject LoadReject(const Value& saved) {
  Reject reject{.stage = static_cast<Reject::Stage>(saved["stage"].int64()),
                .node = saved["node"].text(),
                .reason = saved["reason"].text(),
                .records = {TracedRecord::Load(saved["record"])}};
  for (const Value& debt : saved["debts"].items()) reject.records[0].debts.push_back(Debt::Load(debt));
  return reject;
}

}  // namespace

void Tally::Restore(const Value& saved) {
  held_.clear();
  put_off_.clear();
  for (const Value& entry : saved.items()) {
    const std::vector<Value>& field = entry.items();
    held_[field[0].uint64()] = {static_cast<int>(field[1].int64()), static_cast<Fate>(field[2].int64())};
    if (field.size() > 3) put_off_[field[0].uint64()] = LoadReject(field[3]);
  }
}

Value Tally::Save() const {
  Value saved;
  for (const auto& [number, held] : held_) {
    Value entry = Value::Array({number, held.tickets, static_cast<int>(held.fate)});
    if (const auto reject = put_off_.find(number); reject != put_off_.end()) entry.Append(SaveReject(reject->second));
    saved.Append(std::move(entry));
  }
  return saved;
}

void Tally::Winnow(std::vector<Reject>& rejects, const Block& block, const Lineage& lineage, Totals& totals) {
  std::vector<Reject> all;
  for (auto& [number, reject] : std::exchange(put_off_, {})) all.push_back(std::move(reject));
  std::ranges::move(rejects, std::back_inserter(all));
  // Rows made from no record are numbered 0, and come after the records that they sum up.
  std::ranges::stable_sort(all, {}, [](const Reject& reject) { return reject.records[0].number - 1; });

  rejects.clear();
  std::unordered_map<uint64_t, std::pair<size_t, size_t>> places;  // Of each record, in `rejects`.
  for (Reject& reject : all) {
    const uint64_t first = reject.records[0].number;
    totals.rejected_results += first == 0 ? 1 : 0;
    for (TracedRecord& record : std::exchange(reject.records, {})) {
      const auto [place, is_new] = places.try_emplace(record.number, rejects.size(), reject.records.size());
      if (is_new || record.number == 0) {
        reject.records.push_back(std::move(record));
        continue;
      }
      std::vector<Debt>& debts = rejects[place->second.first].records[place->second.second].debts;
      for (Debt& debt : record.debts) AddDebt(debts, std::move(debt));
    }
    if (!reject.records.empty()) {
      rejects.push_back(std::move(reject));
    } else if (rejects.back().records[0].number == first) {
      constexpr size_t kLongReason = 1000;
      std::string& reason = rejects.back().reason;
      if (reason.size() < kLongReason && reason.find(reject.reason) == std::string::npos) {
        reason += "; also " + reject.reason;
      }
    }
  }
  if (!block.last && !(held_.empty() && lineage.loans().empty())) PutOffHeld(rejects, lineage);
}

void Tally::PutOffHeld(std::vector<Reject>& rejects, const Lineage& lineage) {
  std::unordered_map<uint64_t, int> tickets;
  for (const auto& [number, held] : held_) tickets[number] = held.tickets;
  for (const Lineage::Loan& loan : lineage.loans()) tickets[loan.number] += loan.change;
  for (Reject& reject : rejects) {
    for (TracedRecord& record : std::exchange(reject.records, {})) {
      const auto held = tickets.find(record.number);
      if (held == tickets.end() || held->second <= 0) {
        reject.records.push_back(std::move(record));
        continue;
      }
      Reject& later = put_off_[record.number] = {reject.stage, reject.node, reject.reason, reject.item};
      later.records.push_back(std::move(record));
    }
  }
  std::erase_if(rejects, [](const Reject& reject) { return reject.records.empty(); });
}

void Tally::Count(const Block& block, const Lineage& lineage, Totals& totals) {
  const std::span<const Fate> fates = lineage.fates();
  std::array<uint64_t, 4> counts = CountEach(fates);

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
