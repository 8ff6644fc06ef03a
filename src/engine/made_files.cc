#include "engine/made_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/log.h"
#include "engine/paged_source.h"
#include "engine/timed_step.h"
#include "storage/stream.h"

namespace millrace {
namespace {

// Where other files have an inode.
constexpr const char* kPageIdentity = "page";
constexpr const char* kTickIdentity = "tick";

constexpr const char* kLastPageSlot = "last page";
constexpr const char* kTickName = ".millrace-timer";  // No source shows such a name.
constexpr const char* kTickPrefix = "timer-";

// How long to wait for something that is due then.
Duration Until(WallTime due, Duration patience) {
  const WallTime now = WallNow();
  return std::min<Duration>(std::max(due, now) - now, patience);
}

// The file is gone from the start, so there is nothing to claim or to put away.
Admission AdmitMade(LedgerEntry entry, const char* identity, std::string bytes) {
  entry.status = FileStatus::kRunning;
  entry.whereabouts = Whereabouts::kGone;
  entry.started = WallNow();
  entry.stat = {.size = bytes.size(), .modified = entry.started, .identity = identity};
  const Location location = BytesAsFile(std::move(bytes), entry.name);
  Admission admission{Open(entry, location, false)};
  if (entry.stat.size > 0) {
    admission.bytes = std::make_unique<FileBytes>(entry.name, location, *location.storage->Stat(location.path), 0);
  }
  return admission;
}

class PagedIntake final : public Intake {
 public:
  PagedIntake(Run& run, Source& source, Custody& custody, Authority& authority)
      : Intake(run, source, custody, authority), pages_(dynamic_cast<PagedSource&>(source)) {}

  std::optional<Admission> Next() override {
    if (token_.empty()) Start();
    if (!HasMore()) return std::nullopt;
    PagedSource::Page page = pages_.Fetch(bookmark_);
    has_seen_last_ = page.is_last;
    LedgerEntry entry{.id = run_.store->NewFileId(), .name = fmt::format("page-{:06}", ++number_)};
    entry.marker = bookmark_ = std::move(page.bookmark);
    entry.notes.Set("page", number_);
    entry.key = Hex(Checksum(page.bytes, Checksum(token_ + entry.name)));
    Admission admission = AdmitMade(std::move(entry), kPageIdentity, std::move(page.bytes));
    admission.file->scope.facts.uri = pages_.Locate("").Uri();
    return admission;
  }

  void Look(Duration patience) override {
    run_.stop.Sleep(Until(has_seen_last_ && run_.options.once ? WallNow() : pages_.Due(bookmark_), patience));
  }

  bool IsThrough() override { return run_.options.once && !HasMore(); }

 private:
  void Start() {
    token_ = run_.store->Token();
    const Value last = run_.store->Slot(kLastPageSlot);
    number_ = last.is_null() ? 0 : last["number"].int64();
    bookmark_ = last["bookmark"].text();
    if (pages_.Due(bookmark_) == WallTime::max() && !run_.options.only_replays) {
      LogInfo("{} was read to its last page, and has no poll to start it again", pages_.Locate("").Uri());
    }
  }

  bool HasMore() const {
    return !run_.options.only_replays && !(run_.options.once && has_seen_last_) && pages_.Due(bookmark_) <= WallNow();
  }

  PagedSource& pages_;
  std::string token_;
  int64_t number_ = 0;  // Of the last page, like the bookmark.
  std::string bookmark_;
  bool has_seen_last_ = false;
};

class TimerIntake final : public Intake {
 public:
  TimerIntake(std::unique_ptr<Intake> inner, std::vector<const TimedStep*> steps, Run& run, Source& source,
              Custody& custody, Authority& authority)
      : Intake(run, source, custody, authority), inner_(std::move(inner)), steps_(std::move(steps)) {}

  std::optional<Admission> Next() override {
    std::optional<Admission> admission = inner_->Next();
    return std::exchange(rings_, false) && !admission ? Tick() : std::move(admission);
  }

  void Look(Duration patience) override {
    inner_->Look(Until(Due(), patience));
    rings_ = Due() <= WallNow();
  }

  bool IsThrough() override { return inner_->IsThrough() && Due() > WallNow(); }

 private:
  // With every commit over, no worker is in a step.
  WallTime Due() const {
    WallTime due = WallTime::max();
    for (const TimedStep* step : steps_) due = std::min(due, step->due());
    // No file may come before one that steps and sinks have open.
    const auto is_open = [](const LedgerEntry& file) { return file.status == FileStatus::kRunning; };
    return due <= WallNow() && std::ranges::any_of(run_.store->Unsettled(), is_open) ? WallTime::max() : due;
  }

  std::optional<Admission> Tick() const {
    std::optional<LedgerEntry> entry = run_.store->Latest(kTickName);
    if (!entry) entry = {.id = run_.store->NewFileId(), .name = kTickName};
    entry->key = Hex(Checksum(fmt::format("{} {} {}", run_.store->Token(), entry->id, entry->key)));
    Admission admission = AdmitMade(std::move(*entry), kTickIdentity, "");
    OpenFile& file = *admission.file;
    file.rejected_before = file.entry.totals.rejected_results;
    file.scope.facts.name = kTickPrefix + file.entry.key;  // Which outputs and reject files may be named after.
    return admission;
  }

  const std::unique_ptr<Intake> inner_;
  const std::vector<const TimedStep*> steps_;
  bool rings_ = false;
};

}  // namespace

std::unique_ptr<Intake> MakePagedIntake(Run& run, Source& source, Custody& custody, Authority& authority) {
  if (run.store->lane() != nullptr) {
    throw Error(Fault::kUsage, "a cluster cannot share pages, since each leads to the next", "give --state a folder");
  }
  return std::make_unique<PagedIntake>(run, source, custody, authority);
}

bool IsPage(const LedgerEntry& file) { return file.stat.identity == kPageIdentity; }

void KeepPageFromLoss(const LedgerEntry& file, const Error& failure) {
  if (!IsPage(file)) return;
  throw Error(Fault::kDenied,
              fmt::format("{} fails, and to go on would lose its records: {}", file.name, failure.what()),
              "change the flow so that the page passes, and it is fetched again");
}

std::unique_ptr<Intake> AddTimer(std::unique_ptr<Intake> inner, Graph& graph, Run& run, Source& source,
                                 Custody& custody, Authority& authority) {
  std::vector<const TimedStep*> steps;
  for (NodeId node = 0; node < run.flow.nodes.size(); ++node) {
    if (const auto* step = dynamic_cast<const TimedStep*>(graph.part(node).step.get())) steps.push_back(step);
  }
  if (steps.empty()) return inner;
  return std::make_unique<TimerIntake>(std::move(inner), std::move(steps), run, source, custody, authority);
}

bool IsTick(const LedgerEntry& file) { return file.stat.identity == kTickIdentity; }

bool IsNameOfATick(std::string_view name) {
  return name.starts_with(kTickPrefix) && name.find_first_of("/.") == name.npos;
}

void CloseMadeFile(LedgerEntry& file, Commit& commit) {
  if (IsTick(file) && file.totals.rejected_results == 0) file.status = FileStatus::kSkipped;
  if (!IsPage(file)) return;
  std::erase_if(commit.slots, [](const auto& slot) { return slot.first == kLastPageSlot; });
  commit.slots.emplace_back(kLastPageSlot, Value::Object({{"number", file.notes["page"]}, {"bookmark", file.marker}}));
}

}  // namespace millrace
