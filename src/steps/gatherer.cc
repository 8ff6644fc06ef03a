#include "steps/gatherer.h"

#include "base/checksum.h"
#include "base/log.h"
#include "base/packing.h"
#include "base/units.h"

namespace millrace {
namespace {

using Lifetime = StepState::Lifetime;

constexpr size_t kBookkeeping = 300;  // About what an open group takes besides its bytes.

WallTime TimeOf(uint64_t ticks) { return WallTime(WallTime::duration(ticks)); }

}  // namespace

const Gatherer::Group* Gatherer::Find(const Key& key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : &found->second->group;
}

void Gatherer::Add(const Key& key, std::string_view item, WallTime now, const std::function<std::string()>& label) {
  const auto found = by_key_.find(key);
  Open* open = found == by_key_.end() ? nullptr : found->second;
  if (open != nullptr && open->group.items.size() + item.size() > limits_.bytes) {
    End(*std::exchange(open, nullptr), Cause::kSize);
  }
  if (open == nullptr) open = &Start(next_number_, key, label(), now);
  Append(*open, item, now);
  if (!std::exchange(open->is_changed, true)) changed_.insert(open->number);
  if (++open->group.count >= limits_.count) End(*open, Cause::kCount);

  while (memory_ > limits_.memory) {
    if (!std::exchange(warned_, true)) {
      LogWarning("the open groups of {} take over {}, so the oldest end early", name_, FormatSize(limits_.memory));
    }
    End(open_.begin()->second, Cause::kMemory);
  }
}

void Gatherer::End(const Key& key) {
  if (const auto found = by_key_.find(key); found != by_key_.end()) End(*found->second, Cause::kAsked);
}

void Gatherer::EndDue(WallTime now) {
  if (now < due_) return;
  due_ = WallTime::max();
  for (auto next = open_.begin(); next != open_.end();) {
    Open& open = (next++)->second;
    if (const WallTime deadline = DeadlineOf(open); deadline > now) {
      due_ = std::min(due_, deadline);
    } else {
      End(open, limits_.age && deadline == open.first + *limits_.age ? Cause::kAge : Cause::kIdle);
    }
  }
}

WallTime Gatherer::due() const {
  if (WallNow() < due_) return due_;
  WallTime first = WallTime::max();
  for (const auto& [number, open] : open_) first = std::min(first, DeadlineOf(open));
  return first;
}

void Gatherer::Finish(Ending ending) {
  if (!std::exchange(resumes_file_, false) && limits_.lifetime == Lifetime::kFlow) return EndDue(WallNow());
  while (!open_.empty()) End(open_.begin()->second, Cause::kEndOfFile);
  std::erase_if(outdated_, [](const auto& entry) { return entry.first == Lifetime::kFile; });  // They go with the file.
  if (ending == Ending::kWithdrawn) ended_.clear();
}

void Gatherer::Save(StepState& state) {
  for (auto& [lifetime, key] : std::exchange(outdated_, {})) state.Erase(lifetime, std::move(key));
  for (const uint64_t number : std::exchange(changed_, {})) {
    Open& open = open_.at(number);
    Packer piece;
    piece.Number(number).Number(open.saved_pieces);
    if (open.saved_pieces == 0) {
      for (const uint32_t word : open.key.words) piece.Number(word);
      piece.Number(open.first.time_since_epoch().count()).Bytes(open.group.label);
    }
    piece.Number(open.group.count).Number(open.last.time_since_epoch().count());
    piece.Bytes(std::string_view(open.group.items).substr(open.saved_bytes));
    state.Put(open.lifetime, EntryKey(number, open.saved_pieces++), std::move(piece.packed));
    open.saved_bytes = open.group.items.size();
    open.is_changed = false;
  }
}

void Gatherer::Restore(Lifetime lifetime, std::string_view key, std::string_view value) {
  if (!key.starts_with(name_ + ' ')) return;
  Unpacker piece(value);
  const uint64_t number = piece.Number();
  if (piece.Number() == 0) {
    Key saved{};
    for (uint32_t& word : saved.words) word = static_cast<uint32_t>(piece.Number());
    const WallTime first = TimeOf(piece.Number());
    Start(number, saved, piece.Bytes(), first).lifetime = lifetime;
    resumes_file_ = resumes_file_ || lifetime == Lifetime::kFile;
  }
  Open& open = open_.at(number);
  open.group.count = piece.Number();
  const WallTime last = TimeOf(piece.Number());
  Append(open, piece.Bytes(), last);
  ++open.saved_pieces;
  open.saved_bytes = open.group.items.size();
}

Gatherer::Open& Gatherer::Start(uint64_t number, const Key& key, std::string_view label, WallTime first) {
  next_number_ = std::max(next_number_, number + 1);
  memory_ += label.size() + kBookkeeping;
  Open& open = open_[number] = {.group = {.label = std::string(label)}, .key = key, .number = number, .first = first};
  open.lifetime = limits_.lifetime;
  by_key_[key] = &open;
  return open;
}

void Gatherer::Append(Open& open, std::string_view items, WallTime last) {
  open.group.items += items;
  open.last = last;
  memory_ += items.size();
  due_ = std::min(due_, DeadlineOf(open));
}

void Gatherer::End(Open& open, Cause cause) {
  const uint64_t number = open.number;
  for (uint64_t piece = 0; piece < open.saved_pieces; ++piece) {
    outdated_.emplace_back(open.lifetime, EntryKey(number, piece));
  }
  memory_ -= open.group.label.size() + open.group.items.size() + kBookkeeping;
  ended_.emplace_back(std::move(open.group)).cause = cause;
  by_key_.erase(open.key);
  changed_.erase(number);
  open_.erase(number);
  if (open_.empty()) due_ = WallTime::max();
}

WallTime Gatherer::DeadlineOf(const Open& open) const {
  const auto after = [](WallTime start, std::optional<Duration> wait) {
    return wait && *wait < WallTime::max() - start ? start + *wait : WallTime::max();
  };
  return std::min(after(open.first, limits_.age), after(open.last, limits_.idle));
}

std::string Gatherer::EntryKey(uint64_t number, uint64_t piece) const { return name_ + ' ' + Hex(number) + Hex(piece); }

Option WithinOption() {
  return {.name = "within",
          .type = OptionType::kChoice,
          .help = "With `file`, every group ends with its file. With `flow`, groups stay open across files and runs.",
          .fallback = "file",
          .choices = {"file", "flow"}};
}

Lifetime ReadWithin(const Settings& settings, const BuildContext& context) {
  if (settings.Text("within") == "file") {
    if (context.follows) {
      settings.Refuse("within", "a followed file has no end at which to end groups", "add within: flow");
    }
    return Lifetime::kFile;
  }
  if (context.whole_files) {
    settings.Refuse("within", "under commit: file, a group cannot hold the records of several files",
                    "use within: file, or commit: stream");
  }
  return Lifetime::kFlow;
}

StepPlan PlanGathering(Lifetime lifetime) {
  StepPlan plan{.ordered = true, .kind = StepKind::kSumsUp};
  if (lifetime == Lifetime::kFlow) {
    plan.unless_alone.emplace(Fault::kUsage, "each node would have groups of its own", "use within: file");
  }
  return plan;
}

}  // namespace millrace
