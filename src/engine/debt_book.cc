#include "engine/debt_book.h"

#include <algorithm>

#include "engine/replay.h"

namespace millrace {
namespace {

// A replayed record that fails again is owed no more than it was.
Route Within(const Route& outer, Route inner) {
  const auto is_outside = [&](const std::string& sink) { return std::ranges::count(outer.to, sink) == 0; };
  if (!outer.to.empty()) std::erase_if(inner.to, is_outside);
  if (inner.to.empty()) inner.to = outer.to;
  for (const std::string& step : outer.past) {
    if (std::ranges::count(inner.past, step) == 0) inner.past.push_back(step);
  }
  inner.from = outer.from;
  return inner;
}

}  // namespace

DebtBook::DebtBook(const Flow& flow) : flow_(flow) {
  if (flow.replays) routes_ = RoutesOf(flow);
}

void DebtBook::Charge(std::span<Reject> rejects, const OpenFile& file) const {
  if (!flow_.replays) return;
  const Route taken = file.replay ? file.replay->job.route : Route();
  for (Reject& reject : rejects) {
    if (reject.row.empty()) {
      const Route route = reject.node.empty() ? taken : Within(taken, routes_.at(reject.node));
      for (TracedRecord& record : reject.records) record.debts = {{route, std::exchange(record.parts, {})}};
      continue;
    }
    // The first record stands for the row, and the others are listed only to be counted and seen.
    TracedRecord& first = reject.records[0];
    first.debts = {{.route = {.to = taken.to, .past = taken.past, .from = reject.node}}};
    if (first.number != 0 || first.raw != reject.row) first.debts[0].rows = {std::move(reject.row)};
    const auto node = std::ranges::find(flow_.nodes, reject.node, &Node::name);
    if (first.number == 0 && node->Is(StepKind::kSumsUp)) first.is_whole = false;  // A group that it could not finish.
  }
}

void DebtBook::Stamp(std::span<Reject> rejects, const OpenFile& file, uint64_t results) const {
  if (!flow_.replays) return;
  // Past any record's number, and below what other JSON tools can count to.
  constexpr uint64_t kFirstResult = 1'000'000'000'000'000;
  for (Reject& reject : rejects) {
    for (TracedRecord& record : reject.records) {
      Recall recall{.flow = flow_.name,
                    .input = file.replay ? file.replay->job.input : file.entry.id,
                    .pass = file.replay ? file.entry.id : 0,
                    .number = record.number != 0 ? record.number : kFirstResult + results++,
                    .is_whole = record.is_whole,
                    .debts = std::move(record.debts)};
      const auto has_rows = [](const Debt& debt) { return !debt.rows.empty(); };
      if (std::ranges::all_of(recall.debts, has_rows)) recall.seal = SealOf(record.raw);
      record.replay = recall.Save(record.number_in_file());
    }
  }
}

}  // namespace millrace
